"""The AKT paper's equations, one image at a time."""

from itertools import product

import pytest
import torch

from ncdbench.losses.basics import unit
from ncdbench.losses.distillation import relation_distillation
from ncdbench.losses.transfer import feature_mse, mixed_negatives, mutual_information
from ncdbench.methods.base_loss import BaseLoss
from ncdbench.training.data import Batch, Task


@pytest.mark.parametrize("select", [True, False])
def test_mutual_information(cosines, agree, select):
    student, target, negatives = cosines(2, 3, 6), cosines(2, 3, 6), unit(cosines(5, 6)).detach()
    slow = 0
    for place in product(range(2), range(3)):
        u, v = student[place] / student[place].norm(), (target[place] / target[place].norm()).detach()
        channels = [c for c in range(6) if v[c] > 0 or not select]
        scores = [(sum(u[c] * z[c] for c in channels) / 0.1).exp() for z in (v, *negatives)]
        slow -= (scores[0] / sum(scores)).log() / 6
    agree(mutual_information(student, target, negatives, select_channels=select), slow, student, target)


def test_mse_transfer(cosines, agree):
    student, target = cosines(4, 6), cosines(4, 6)
    slow = sum(2 - 2 * u @ v / (u.norm() * v.norm()) for u, v in zip(student, target.detach(), strict=True))
    agree(feature_mse(student, target), slow / 4, student, target)


def test_kl_transfer(cosines, agree):
    logits, teacher = cosines(4, 5), cosines(4, 3)
    slow = sum(
        -16 * (t / 0.4).softmax(0) @ (row[:3] / 0.4).softmax(0).log()
        for row, t in zip(logits, teacher.detach(), strict=True)
    )
    agree(relation_distillation(logits, teacher, weighted=False), slow / 4, logits, teacher)


def test_negatives_mix_each_image_with_a_random_labelled_one_that_weighs_more():
    torch.manual_seed(0)
    axes = torch.eye(4)
    mixed = mixed_negatives(3 * axes[:3], 7 * axes[3].expand(3000, 4))
    torch.testing.assert_close(mixed.norm(dim=1), torch.ones(3000))
    assert ((mixed[:, :3] > 0).sum(1) == 1).all()
    assert mixed[:, :3].argmax(1).bincount().min() > 900
    shares = (mixed[:, :3].sum(1) / mixed.sum(1)).sort().values
    assert shares[0] > 0.5
    torch.testing.assert_close(shares, torch.linspace(0.5, 1, 3000), atol=0.02, rtol=0)


@pytest.mark.parametrize(("setting", "first"), [("gcd", 0), ("ncd", 3)])
def test_base_loss(cosines, agree, setting, first):
    logits, labels = cosines(2, 6, 5), torch.tensor([2, 0])
    p = (logits / 0.1).softmax(-1)
    supervised = -sum(p[v, i, label].log() for v in (0, 1) for i, label in enumerate(labels)) / 4
    distill, usage = 0, 0
    for view, image in product((0, 1), range(2, 6)):
        q = (logits[1 - view, image, first:].detach() / 0.055).softmax(0)  # half-way from 0.07 to 0.04
        distill -= q @ p[view, image, first:].log() / 8
        usage += (logits[view, image, first:] / 0.1).softmax(0) / 8
    slow = 0.35 * supervised + 0.65 * (distill + torch.tensor(5.0 - first).double().log() + usage @ usage.log())
    batch = Batch(torch.arange(6), labels, 15, 0.15, [])
    agree(sum(BaseLoss().terms(logits, logits, batch, Task(setting, 3, 5, 5)).values()), slow, logits)


def test_the_teachers_temperature_falls_and_then_stays():
    cosine, linear = BaseLoss(), BaseLoss(teacher_curve="linear")
    assert [cosine.teacher_temperature(done) for done in (0, 0.1, 0.3, 0.9)] == pytest.approx(
        [0.07, 0.0625, 0.04, 0.04]
    )
    assert linear.teacher_temperature(0.1) == pytest.approx(0.06)
