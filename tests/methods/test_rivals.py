"""Each rival's whole loss against its definition."""

import math

import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import adjusted_rand_score

from ncdbench.losses.basics import unit
from ncdbench.losses.contrastive import info_nce, supcon
from ncdbench.losses.swapped import sinkhorn
from ncdbench.methods.dccl import find_concepts
from ncdbench.plugins import METHODS
from ncdbench.training.schedule import Schedule

SHOWN, FREE = slice(5), slice(5, None)  # of the usual batch


def assert_terms(terms, **expected):
    assert {name: terms[name].item() for name in expected} == pytest.approx(
        {name: value.item() for name, value in expected.items()}, rel=1e-4, abs=1e-6
    )


@pytest.mark.parametrize("setting", ["ncd", "gcd"])
@pytest.mark.parametrize("name", sorted(METHODS.built_in.keys() - {"kmeans", "semi-kmeans", "refine"}))
def test_batches_of_one_kind_of_image_give_finite_gradients(build, batch, name, setting):
    method = build(name, setting)
    for rows in [range(12), range(20, 30), [0, 20, 21], [0, 1, 20], range(12)]:
        images = batch(rows, extra=method.extra_rows(torch.Generator()).tolist())
        loss = sum(method.loss(images).values())
        loss.backward()
        assert loss.isfinite()
        assert all(value.grad.isfinite().all() for value in method.parameters() if value.grad is not None)


def test_uno_predicts_with_the_head_of_lowest_loss_in_the_last_epoch(build, batch, data):
    method = build("uno", heads=3)
    method.head_losses += method.head_losses.new_tensor([0, 1e6, 1e6])
    method.begin_epoch(data, 1, 2)
    images = batch()
    each = method.swapped(method.logits(images.encode(method.encoder)), images)
    method.loss(images)
    torch.testing.assert_close(method.head_losses, each)
    sides = method.eval().side_scores(data.views.points)
    assert torch.equal(method.scores(data.views.points), sides[f"head-{int(each.argmin())}"])


@pytest.mark.parametrize(("name", "setting"), [("uno", "ncd"), ("comex", "ncd"), ("comex", "gcd")])
def test_mlp_heads_that_start_from_kmeans_part_the_planted_classes_before_any_step(build, data, name, setting):
    classes = data.views.points.argmax(1).cpu()
    data.labels[classes < 3] = classes[classes < 3]
    points = data.views.points[classes >= 3]
    planted = points.argmax(1).tolist()

    def heads_are_right(start):
        sides = build(name, setting, mlp_start=start, greedy_start=True, hidden=256).eval().side_scores(points)
        return [adjusted_rand_score(planted, scores[:, 3:].argmax(1).tolist()) == 1 for scores in sides.values()]

    assert heads_are_right("kmeans") == [True, True]
    assert heads_are_right("random") == [False, False]


def test_without_sinkhorns_iterations_all_images_may_share_a_cluster():
    logits = torch.tensor([[0.2, 0.0], [0.1, 0.0]])
    assert sinkhorn(logits, 0.05, 0)[:, 0].tolist() == pytest.approx([1 / (1 + math.exp(-4)), 1 / (1 + math.exp(-2))])
    assert sinkhorn(logits, 0.05, 3).argmax(1).tolist() == [0, 1]


def test_gcd(build, batch):
    method, images = build("gcd"), batch()
    z = method.projector(images.encode(method.encoder))
    assert_terms(method.loss(images), nce=0.65 * info_nce(z, 1), supcon=0.35 * supcon(z[:, SHOWN], images.labels))


def test_rs_plus(build, batch):
    method, images = build("rs+"), batch(progress=0.375)
    features, ramp = images.encode(method.encoder), math.exp(-5 * 0.5**2)
    first, second = method.heads(features)
    assert (first.shape[-1], second.shape[-1]) == (7, 4)
    tops, p = [set(row.topk(5).indices.tolist()) for row in features[0, FREE]], second[:, FREE].softmax(-1)
    same = p.new_tensor([[one == other for other in tops] for one in tops])
    assert_terms(
        method.loss(images),
        supervised=F.cross_entropy(first[0, SHOWN], images.labels),
        pair=F.binary_cross_entropy(p[0] @ p[1].T, same),
        consistency=25 * ramp * sum(F.mse_loss(*head.softmax(-1)) for head in (first, second)),
        incremental=0.05 * ramp * F.cross_entropy(first[0, FREE], 3 + second[0, FREE].argmax(1)),
    )


def test_ncl_adds_neighbours_in_epoch_1_and_hard_negatives_in_epoch_3(build, batch):
    losses = []
    for epoch in range(4):
        method = build("ncl")
        method.loss(batch(seed=9))
        losses.append(method.loss(batch(epoch=epoch))["neighbours"])
    assert 0 == losses[0] < losses[1] == losses[2] < losses[3]


def test_orca(build, batch, data):
    method, images = build("orca", largest_margin=0.9), batch([0, 1, 3, 4, *range(12, 22)])
    assert images.labels.tolist() == [0, 1, 0, 1]
    features = images.encode(method.encoder)
    logits = method.head(features)
    p = (10 * logits).softmax(-1)
    unsure = 1 - (10 * method.head(method.encoder(data.views.points[12:]))).softmax(1).amax(1).mean()
    partners = [2, 3, 0, 1] + [
        max(set(range(14)) - {i}, key=lambda j: F.cosine_similarity(features[0, i], features[0, j], 0))
        for i in range(4, 14)
    ]
    usage = p[0].mean(0)
    assert_terms(
        method.loss(images),
        supervised=F.cross_entropy(10 * (logits[0, :4] + unsure * F.one_hot(images.labels, 7)), images.labels),
        pair=-sum((p[0, i] @ p[1, j]).log() for i, j in enumerate(partners)) / 14,
        entropy=math.log(7) + usage @ usage.log(),
    )
    assert build("orca", largest_margin=0.01).margin.item() == pytest.approx(0.01)


def test_comex_before_its_queue_is_full(build, batch):
    method, images = build("comex", heads=1), batch()
    features = images.encode(method.encoder)
    logits, expert = method.logits(features)[:, 0], method.experts[0](features)[:, 0, FREE]
    of_labelled = method.labelled_expert(features[:, SHOWN])
    targets = torch.zeros_like(logits)
    targets[:, SHOWN] = F.one_hot(images.labels, 7).float()
    for view in (0, 1):
        targets[view, FREE, 3:] = (sinkhorn(logits[view, FREE, 3:]) + sinkhorn(expert[view, :, 3:])) / 2

    def swap(scores):
        return F.cross_entropy(scores.flatten(0, 1) / 0.1, targets.flip(0).flatten(0, 1))

    frobenius = [stray.square().sum().sqrt() for stray in (of_labelled[..., 3:], expert[..., :3])]
    assert_terms(
        method.loss(images),
        swapped=swap(logits),
        experts=swap(torch.cat([of_labelled, expert], dim=1)),
        regularisation=sum(frobenius) / 2,
    )


def test_comex_sharpens_targets_with_those_of_its_full_queue(build, device):
    method = build("comex", queue=6)
    keys, targets = unit(torch.randn(2, 2, 2, 3, 256)).to(device), torch.randn(2, 2, 2, 3, 4).softmax(-1).to(device)
    first, second = (method._with_neighbours(targets[step], keys[step], method.queues[0]) for step in (0, 1))
    assert torch.equal(first, targets[0])
    view, head, image = place = 1, 1, 2
    weights = (keys[0, :, head].flatten(0, 1) @ keys[1][place] / 0.1).softmax(0)
    squared = (targets[1][place] + weights @ targets[0, :, head].flatten(0, 1)).square()
    torch.testing.assert_close(second[view, head, image], squared / squared.sum())


def test_dtc(build, batch, data):
    method, images = build("dtc"), batch(range(12, 30))

    def assignment(features):
        kernel = 1 / (1 + (method.bottleneck(features)[..., None, :] - method.centres).square().sum(-1))
        return kernel / kernel.sum(-1, keepdim=True)

    pile = data.features(method.encoder)[12:]
    variances = torch.linalg.svdvals(pile - pile.mean(0))[:4].square() / len(pile)
    torch.testing.assert_close(method.bottleneck(pile).square().mean(0), variances)
    whole, p = assignment(pile), assignment(images.encode(method.encoder))
    q = F.normalize(whole.square() / whole.sum(0), p=1)[:18]
    assert_terms(
        method.loss(images),
        clustering=(q * (q / p[0]).log()).sum(1).mean() / 4,
        consistency=10 * F.mse_loss(*p),
    )
    assert method.loss(batch(range(12, 30), progress=0.2))["consistency"] == 0


def test_dtcs_schedule(build, data):
    method, updates = build("dtc"), []
    rates = [method.rate_factor(Schedule(epochs=130), epoch) for epoch in range(130)]
    assert rates == [1] * 30 + [0.5**halvings for halvings in range(1, 6) for _ in range(20)]
    for epoch in range(130):
        before = method.targets
        method.begin_epoch(data, epoch, 130)
        updates += [epoch] * (method.targets is not before)
    assert updates == list(range(30, 130, 10))


def test_opencon(build, batch):
    method, images = build("opencon", head_start="kmeans"), batch([*range(7, 12), *range(26, 37)])
    z, before = unit(method.projector(images.encode(method.encoder))), method.prototypes
    cosines = z[0] @ before.T
    top_known = torch.stack([((row - row.mean()) / row.std())[:3].max() for row in cosines])
    novel = [i for i in range(5, 16) if top_known[i] < top_known[SHOWN].quantile(0.3)]
    assert 1 < len(novel) < 11
    usage, prior = (10 * cosines[FREE]).softmax(1).mean(0), z.new_tensor([0.5] * 3 + [1] * 4) / 5.5
    assert_terms(
        method.loss(images),
        labelled=0.2 * supcon(z[:, SHOWN], images.labels, 0.1),
        unlabelled=info_nce(z[:, FREE], 0.4),
        novel=0.1 * supcon(z[:, novel], cosines[novel].argmax(1), 0.7),
        prior=0.05 * usage @ (usage / prior).log(),
    )
    lone = images.labels.bincount().tolist().index(1)
    moved = unit(0.9 * before[lone] + 0.1 * z[0, images.labels.tolist().index(lone)])
    torch.testing.assert_close(method.prototypes[lone], moved)


def test_dccl_finds_planted_concepts_and_drops_small_ones():
    torch.manual_seed(0)
    planted = torch.tensor([0] * 9 + [1] * 4 + [2] * 5 + [3])
    features = unit(torch.eye(8)[planted] + 0.05 * torch.randn(19, 8))
    found = find_concepts(features, torch.full((19,), -1), neighbours=15, least_cosine=0.6, smallest=5, seed=0)
    first = found[0].item()
    assert found.tolist() == [first] * 9 + [-1] * 4 + [1 - first] * 5 + [-1]


def test_dccls_concept_loss_and_memory(build, batch):
    method = build("dccl", concepts_per_batch=2, images_per_concept=3)
    extra = method.extra_rows(torch.Generator().manual_seed(0))
    concepts, memory = method.concepts[extra], method.memory.clone()
    assert concepts.unique_consecutive(return_counts=True)[1].tolist() == [3, 3]
    images = batch(extra=extra.tolist(), progress=0.25)
    features = images.encode(method.encoder)
    points = unit(features[0, 16:])
    assert_terms(
        method.loss(images),
        concepts=0.22 * F.cross_entropy(points @ memory.T / 0.05, concepts),
        nce=0.65 * info_nce(method.projector(features[:, :16])),
    )
    for point, concept in zip(points, concepts, strict=True):
        memory[concept] = unit(0.1 * memory[concept] + 0.9 * point)
    torch.testing.assert_close(method.memory, memory)
