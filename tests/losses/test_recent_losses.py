"""The losses of the methods since 2023 against their definitions, written as loops."""

import math
from itertools import product

import pytest
import torch

from ncdbench.clustering.capped import balanced
from ncdbench.losses import affinity, debiasing, expertise, hyperbolic, mean_shift, prototypes, semantics
from ncdbench.losses.basics import unit
from ncdbench.losses.self_labelling import mean_entropy, usage_divergence

VIEWS = list(product(range(2), range(5)))
LABELS = torch.tensor([0, 1, 2, 0, 1])


def drawn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def same(value, expected):
    assert float(value) == pytest.approx(float(expected), rel=1e-4, abs=1e-6)


def test_usage_divergence():
    logits, shares = drawn(2, 5, 3) / 5, [0.5, 0.3, 0.2]
    usage = sum((logits[at] / 0.1).softmax(0) for at in VIEWS) / 10
    same(
        usage_divergence(logits, 2 * torch.tensor(shares)),
        sum(u * math.log(u / shares[c]) for c, u in enumerate(usage)),
    )
    same(usage_divergence(logits, torch.ones(3)), mean_entropy(logits))


def test_protogcd():
    logits, total = drawn(2, 5, 4) / 10, 0
    for view, image in VIEWS:
        soft = (logits[view] / 0.05).softmax(1)
        ratios = [row.max() / (row.sort().values[-2] + 1e-6) for row in soft]
        is_hard = sum(other > ratios[image] for other in ratios) < 2
        target = torch.eye(4)[soft[image].argmax()] if is_hard else soft[image]
        total -= (target * (logits[1 - view, image] / 0.1).log_softmax(0)).sum()
    same(prototypes.adaptive_distillation(logits, 0.5, 0.05), total / 10)
    w = unit(drawn(4, 6))
    apart = [math.log(sum(math.exp(w[c] @ w[d] / 0.1) for d in range(4) if d != c) / 3) for c in range(4)]
    same(prototypes.separation(w), sum(apart) / 4)


def test_debgcd():
    inside, teacher, logits = drawn(2, 5, 3).sigmoid(), drawn(2, 5, 4, seed=1) / 8, drawn(2, 5, 4, seed=2)
    ova = hard = 0
    for view, image in VIEWS:
        row, label, chances = inside[view, image], LABELS[image], (teacher[view, image] / 0.1).softmax(0)
        ova += -row[label].log() + max(-(1 - row[k]).log() for k in range(3) if k != label)
        if chances.max() >= 0.6:
            hard -= row[0] * (logits[view, image] / 0.1).log_softmax(0)[chances.argmax()]
    same(debiasing.one_versus_all(inside, LABELS), ova / 10)
    same(debiasing.hard_pseudo_labels(teacher, logits, inside[..., 0], 0.6), hard / 10)
    same(debiasing.sharpness(inside), torch.distributions.Bernoulli(inside).entropy().mean())
    same(
        debiasing.agreement(inside),
        sum(2 * (inside[0, i, k] - inside[1, i, k]) ** 2 for i in range(5) for k in range(3)) / 5,
    )


def test_cms():
    points, bank, moved = unit(drawn(2, 5, 6)), unit(drawn(20, 6, seed=1)), {}
    for at in VIEWS:
        ranked = sorted(bank, key=lambda entry, at=at: -entry @ points[at])
        moved[at] = unit(points[at] + sum(ranked[1:4]) / 3)
    total = 0
    for view, image in VIEWS:
        others = sum(math.exp(moved[view, image] @ moved[at] / 0.25) for at in VIEWS if at[1] != image)
        total -= math.log(math.exp(moved[view, image] @ moved[1 - view, image] / 0.25) / others)
    same(mean_shift.shift_contrast(mean_shift.shifted(points, bank, 3), 0.25), total / 10)


def test_hyperbolic_geometry():
    c, vectors = 0.1, drawn(4, 6)
    points = hyperbolic.into_ball(vectors, c)
    distances = hyperbolic.ball_distances(torch.cat([points, 0 * points[:1]]), c)
    for i in range(4):
        same(distances[i, 4], 2 * vectors[i].norm())  # the map keeps lengths, and the metric at the origin is 2
        gap = hyperbolic.mobius_add(-points[i], points[i - 1], c).norm()
        assert distances[i, (i - 1) % 4] == pytest.approx(2 * math.atanh(c**0.5 * gap) / c**0.5, rel=1e-3)
    weight = drawn(3, 6, seed=1) / 5  # without a bias, the layer is the plain one in the tangent space
    found = hyperbolic.hyperbolic_linear(points, weight, torch.zeros(3), c)
    torch.testing.assert_close(found, hyperbolic.into_ball(vectors @ weight.T, c), atol=1e-4, rtol=1e-4)


def test_selex():
    points, features, gaps = unit(drawn(2, 5, 6)), drawn(2, 5, 3, seed=1), 1 + drawn(2, 5, seed=2).abs()

    def far(i, j):
        return sum(((features[i] - features[j]).norm() > gaps[level, j[1]]) / 2**level for level in range(2))

    total = supervised = 0
    for i in VIEWS:
        others = [j for j in VIEWS if j != i]
        apart = torch.stack([-(points[i] - points[j]).norm() for j in others])
        for j, log_p in zip(others, (apart / 0.5).log_softmax(0), strict=True):
            total -= (0.25 * (j[1] == i[1]) + 0.75 * far(i, j) / sum(far(j, k) for k in VIEWS)) * log_p
        supervised -= (apart / 0.07).log_softmax(0)[[bool(LABELS[j[1]] == LABELS[i[1]]) for j in others]].mean()
    same(expertise.self_expertise(points, features, gaps, 0.75, 0.5), total / 10)
    same(expertise.distance_supcon(points, LABELS), supervised / 10)
    distances = torch.tensor([[1.0, 5, 9], [2, 9, 5], [0, 9, 9], [9, 1, 9]])
    assert balanced(distances, torch.tensor([2, 1, 1]), passes=2).tolist() == [0, 2, 0, 1]


def test_promptcal():
    nodes = unit(drawn(9, 4))
    lists = [sorted(set(range(9)) - {i}, key=lambda j, i=i: -nodes[i] @ nodes[j])[:3] for i in range(9)]
    graph = torch.zeros(9, 9, dtype=torch.float64)
    for i, j in product(range(9), repeat=2):
        graph[i, j] = (i != j) * (sum(i in each and j in each for each in lists) + (j in lists[i]) + (i in lists[j]))
    graph /= graph.sum(1, keepdim=True)
    torch.testing.assert_close(affinity.diffused_affinity(nodes, 4, 3), (graph @ graph @ graph.T + torch.eye(9))[:4])
    assert affinity.strong(torch.tensor([[0.0, 1, 1, 1, 6, 7, 8]]), 0.5).tolist() == [[False] * 6 + [True]]

    positive, negative = torch.tensor([[True, False, False, False]]), torch.tensor([[False, True, False, True]])
    log_p = (nodes[0] @ nodes[[1, 2, 3, 5]].T / 0.07).log_softmax(0)
    same(affinity.affinity_contrast(nodes[:1], nodes[1:2], nodes[2:6], positive, negative), -log_p[:2].mean())


def test_sncd():
    features, memory, words = drawn(2, 6), unit(drawn(3, 4, 6, seed=1)), unit(drawn(3, 5, seed=2))
    scores = semantics.name_scores(features, memory, torch.tensor([True, True, False]), words)
    blend = sum(math.exp(unit(features[1]) @ memory[c, j] / 0.1) * words[c] for c in range(2) for j in range(4))
    torch.testing.assert_close(scores[1], words @ unit(blend))
    first, second = drawn(7, 3).softmax(1), drawn(7, 2, seed=1).softmax(1)
    joint = sum(torch.outer(x, y) for x, y in zip(first, second, strict=True)) / 7
    cells = product(range(3), range(2))
    expected = sum(joint[i, j] * math.log(joint[i, j] / joint[i].sum() / joint[:, j].sum()) for i, j in cells)
    same(semantics.mutual_information(first, second), expected)
