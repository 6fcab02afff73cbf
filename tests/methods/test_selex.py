import pytest
import torch
from torch import nn

from ncdbench.losses.basics import unit
from ncdbench.losses.expertise import distance_supcon, self_expertise
from ncdbench.methods.selex import Selex
from ncdbench.training.data import Batch, Task


# A projection of 5 has slices of 2, 1 and again 1 channel.
@pytest.mark.parametrize(("projection", "dino_start"), [(1000, True), (1000, False), (5, True)])
def test_the_loss_and_its_gradients_are_those_of_the_wide_projection_computed_in_full(projection, dino_start):
    torch.manual_seed(0)
    config = Selex.Config(hidden=16, projection=projection, dino_start=dino_start)
    method = Selex(config, Task("gcd", 3, 6, 8), nn.Identity(), None)
    method.groups, method.gaps = torch.randint(3, (3, 7)), 3 * torch.rand(3, 7)
    features, labels = torch.randn(2, 7, 8), torch.tensor([0, 1, 0, 2])
    found = sum(method.loss(Batch(torch.arange(7), labels, 0, 0.0, [features.flatten(0, 1)])).values())

    wide = unit(method.projector(features))
    supervised = distance_supcon(wide[:, :4], labels)
    for level, groups in enumerate(method.groups, 1):
        supervised += distance_supcon(wide[..., : max(1, projection // 2**level)], groups) / 2**level
    expected = 0.65 * self_expertise(wide, features, method.gaps, 0.75, 0.5) + 0.35 * supervised / 2

    assert found.item() == pytest.approx(expected.item(), rel=1e-4)
    weights = list(method.parameters())
    for ours, plain in zip(torch.autograd.grad(found, weights), torch.autograd.grad(expected, weights), strict=True):
        assert (ours - plain).norm() < 0.01 * plain.norm()
