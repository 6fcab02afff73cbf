"""The rivals' losses against loops over their definitions."""

from itertools import product

import pytest
import torch

from ncdbench.losses import neighbourhood, pairwise
from ncdbench.losses.basics import unit
from ncdbench.losses.swapped import sinkhorn


def test_ranking_statistics_compare_sets_and_not_orders():
    features = torch.tensor([[5.0, 4, 0, 1], [4, 5, 1, 0], [5, 0, 4, 1]])
    assert pairwise.same_top_channels(features, 2).int().tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


def test_pair_bce(cosines, agree):
    logits, same = cosines(2, 4, 3), torch.rand(4, 4) < 0.5
    p = (logits / 0.1).softmax(-1)
    slow = -sum(
        (p[0, i] @ p[1, j] if same[i, j] else 1 - p[0, i] @ p[1, j]).log() for i, j in product(range(4), repeat=2)
    )
    agree(pairwise.pair_bce(p, same), slow / 16, logits)


def test_a_classmate_is_any_other_image_of_the_class():
    torch.manual_seed(0)
    drawn = torch.stack([pairwise.random_classmates(torch.tensor([0, 1, 0, 0])) for _ in range(40)])
    assert [set(column) for column in drawn.T.tolist()] == [{2, 3}, {1}, {0, 3}, {0, 2}]


def log_shares(features, image, others):
    return (torch.stack([features[0, image] @ z for z in (features[1, image].detach(), *others)]) / 0.05).log_softmax(0)


def test_labelled_contrast(cosines, agree):
    features, queue = cosines(2, 3, 4), cosines(5, 4).detach()
    labels, queued = torch.tensor([0, 1, 2]), torch.tensor([1.0, 0, 1, 1, 3])
    slow = 0
    for image, label in enumerate(labels):
        positives = [0, *(1 + j for j in range(5) if queued[j] == label)]
        slow -= log_shares(features, image, queue)[positives].mean() / 3
    agree(neighbourhood.labelled_contrast(features, labels, queue, queued, 0.05), slow, features)


def test_neighbour_contrast_never_takes_a_hard_negative_for_a_neighbour(cosines, agree):
    features, queue = cosines(2, 3, 4), cosines(6, 4).detach()
    hard = 2 * features[0].detach()
    slow = 0
    for image in range(3):
        log_p = log_shares(features, image, [*queue, *hard])
        best = sorted(range(7), key=lambda j: -log_p[j].item())[:2]
        slow -= (0.2 * log_p[0] + sum(0.8 / 2 * log_p[j] for j in best if j)) / 3
    fast = neighbourhood.neighbour_contrast(
        features, queue, features[0] @ hard.T, neighbours=2, own_share=0.2, temperature=0.05
    )
    agree(fast, slow, features)


def test_hard_negatives_equal_mixtures_that_are_really_built(cosines, agree):
    anchors, queue, labelled = cosines(3, 5), unit(cosines(9, 5)).detach(), unit(cosines(6, 5)).detach()
    torch.manual_seed(1)
    fast = neighbourhood.hard_negatives(anchors, queue, labelled, count=4, draws=2)
    torch.manual_seed(1)
    slow = []
    for anchor, partners in zip(anchors, torch.randint(6, (3, 8)), strict=True):
        easy = sorted(queue, key=lambda entry: (anchor @ entry).item())[:4] * 2
        mixtures = [
            unit(share * entry + (1 - share) * labelled[partner])
            for entry, partner in zip(easy, partners, strict=True)
            for share in (1 / 3, 2 / 3)
        ]
        slow.append((torch.stack(mixtures) @ anchor).sort().values[-4:])
    torch.testing.assert_close(fast.sort().values, torch.stack(slow))
    agree(fast.exp().sum(), torch.stack(slow).exp().sum(), anchors)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sinkhorn_does_not_overflow_in_half_precision(dtype):
    torch.testing.assert_close(sinkhorn(2 * torch.eye(3, dtype=dtype) - 1, epsilon=0.01), torch.eye(3))
