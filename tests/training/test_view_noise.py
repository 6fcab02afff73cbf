from dataclasses import replace
from pathlib import Path

import pytest
import torch

import ncdbench
from ncdbench.models.view_noise import with_view_noise
from ncdbench.training.data import Batch
from ncdbench.training.method import KnownModel, Teacher


def test_each_view_borrows_the_difference_between_the_views_of_another_image():
    first, second = [1.0, 20.0, 300.0], [0.0, 10.0, 200.0]
    values = torch.tensor(first + second, requires_grad=True)
    noisy = with_view_noise(values, 2**0.5)
    torch.testing.assert_close(noisy, torch.tensor([101.0, 21.0, 310.0, 10.0, 110.0, 201.0]))
    assert torch.autograd.grad(noisy[0], values)[0].tolist() == [1, 0, 0, 0, 0, 0]  # a lender learns nothing by it


def test_a_size_of_one_doubles_the_variance_among_views_whatever_the_images():
    generator = torch.Generator().manual_seed(0)
    images, spread = 100 * torch.randn(20_000, 2, generator=generator), torch.tensor([1.0, 3.0])
    views = images + spread * torch.randn(2, 20_000, 2, generator=generator)
    offsets = with_view_noise(views.flatten(0, 1), 1).view_as(views) - images
    torch.testing.assert_close(offsets.var((0, 1)), 2 * spread**2, rtol=0.03, atol=0)
    assert abs(torch.corrcoef(offsets[..., 1])[0, 1]) < 0.03


def test_it_reaches_the_student_alike_from_packed_and_decoded_views_and_no_teacher(trainer, first_batch):
    tail = trainer.method.encoder
    teacher = Teacher(KnownModel(tail, trainer.method.task.width, 3))
    clean = first_batch().encode(tail)
    trainer.data.views.noise = 1.0
    noisy = first_batch().encode(tail)
    assert not torch.allclose(noisy, clean, atol=1e-2)
    torch.testing.assert_close(replace(first_batch()).encode(tail), noisy)
    torch.testing.assert_close(first_batch().encode(teacher), clean)


def test_images_whose_views_are_alike_lend_nothing(trainer, first_batch):
    batch, tail = first_batch(), trainer.method.encoder
    twice = torch.cat([batch.inputs[0].chunk(2)[0]] * 2)
    noisy = Batch(batch.rows, batch.labels, 0, 0, [twice], view_noise=1).encode(tail)
    torch.testing.assert_close(noisy.flatten(0, 1), tail(twice))


@pytest.mark.parametrize(
    ("preset", "views", "given", "expected"),
    [("paper", 2, None, 1), ("paper", 2, 0, 0), ("paper", "fresh", 1, 0), ("quick", 2, None, 0), ("quick", 2, 2, 2)],
)
def test_a_result_names_the_noise_that_it_trained_with(colours, small, preset, views, given, expected):
    def run(noise):
        options = small | {"preset": preset, "views": views, "set": small["set"] | {"view_noise": noise}}
        result = ncdbench.discover(colours, method="simgcd", **options)
        return result, Path(result["run"], "weights.safetensors").read_bytes()

    (result, weights), (_, without) = run(given), run(0)
    assert result["recipe"].get("view_noise") == (expected or None)
    assert ("view noise" in "".join(result["approximations"])) == (weights != without) == bool(expected)
