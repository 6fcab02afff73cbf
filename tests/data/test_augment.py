import numpy as np
import pytest
import torch
import torchvision.transforms.functional as T
from PIL import Image, ImageOps

from ncdbench.data import augment_batches as batches
from ncdbench.data.augment_crops import CENTRE, crops


def uniform(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape)))


def picture(width, height):
    return T.to_pil_image(uniform(3, height // 8, width // 8)).resize((width, height), Image.Resampling.BILINEAR)


def resized(image):
    return T.resize(image, 32, T.InterpolationMode.BICUBIC)


@pytest.mark.parametrize("size", [(120, 80), (64, 150), (24, 24)])
def test_the_evaluation_crop_is_torchvisions(size):
    image = picture(*size)
    expected = np.asarray(T.center_crop(resized(image), 28), int)
    assert np.abs(crops(lambda _: image, 1, [CENTRE], 28)[0] - expected).max() <= 1


def test_views_are_crops_and_flips_drawn_for_each_image():
    image = picture(90, 80)
    whole = np.asarray(resized(image), int)
    windows = np.lib.stride_tricks.sliding_window_view(whole, (28, 28, 3))[:, :, 0]
    windows = np.stack([windows, windows[:, :, :, ::-1]])

    def drawn(fingerprint, view):
        error = np.abs(windows - crops(lambda _: image, fingerprint, [view], 28)[0]).max((3, 4, 5))
        assert error.min() <= 1
        return np.unravel_index(error.argmin(), error.shape)

    for draws in (
        [drawn(fingerprint, 1) for fingerprint in range(60)],
        [drawn(7, view) for view in range(1, 61)],
    ):
        assert [len(set(values)) for values in zip(*draws, strict=True)] == [2, 5, 9]  # flips, tops, lefts
    assert np.array_equal(crops(lambda _: image, 7, [1, 2, 3], 28)[2], crops(lambda _: image, 7, [3], 28)[0])


@pytest.mark.parametrize(
    ("view", "side"),
    [
        (batches.digits_view, 32),
        (lambda *given: batches.cifar_view(*given, small=False), 32),
        (lambda *given: batches.cifar_view(*given, small=True), 18),
    ],
)
def test_each_image_of_a_batch_follows_its_own_draws(view, side):
    pixels, draws = uniform(1, 3, 32, 32).expand(30, -1, -1, -1), uniform(30, batches.DRAWS)
    together = view(pixels, draws)
    assert together.shape == (30, 3, side, side) and 0 <= together.min() <= together.max() <= 1 + 1e-6
    assert len(together.unique(dim=0)) == 30
    torch.testing.assert_close(together, torch.cat([view(pixels[:1], row[None]) for row in draws]))


def test_a_shifted_view_is_a_crop_after_padding():
    pixels = uniform(1, 3, 32, 32)
    view = batches.crop_and_flip(pixels, torch.tensor([[0.2, 0.5, 0.5, 0.99, 0.25, 0.1]]), small=False)
    torch.testing.assert_close(view, T.hflip(T.crop(T.pad(pixels, 4), 2, 8, 32, 32)))


def test_a_resized_view_is_torchvisions_away_from_its_rim():
    pixels = uniform(1, 3, 32, 32)
    area = (0.75**2 - 0.5) / 0.5
    view = batches.crop_and_flip(pixels, torch.tensor([[0.9, area, 0.5, 0.25, 0.75, 0.9]]), small=False)
    expected = T.resized_crop(pixels, 6, 2, 24, 24, [32, 32])
    torch.testing.assert_close(view[..., 1:-1, 1:-1], expected[..., 1:-1, 1:-1])


def test_colour_jitter_is_torchvisions():
    pixels, amounts = uniform(12, 3, 8, 8), 2 * uniform(12, 4) - 1
    pixels[0] = pixels[0, :1]  # grey has no hue
    jittered = batches.colour_jitter(pixels, amounts[:, :, None, None, None])
    for ours, image, (brightness, contrast, saturation, hue) in zip(jittered, pixels, amounts.tolist(), strict=True):
        image = T.adjust_contrast(T.adjust_brightness(image, 1 + 0.4 * brightness), 1 + 0.4 * contrast)
        image = T.adjust_hue(T.adjust_saturation(image, 1 + 0.2 * saturation), 0.1 * hue)
        torch.testing.assert_close(ours, image, atol=2e-4, rtol=0)


def test_equalising_and_solarising_are_pillows():
    images = [
        picture(32, 32),
        picture(32, 32).point(lambda level: level // 4),
        Image.new("RGB", (32, 32), "teal"),
    ]
    pixels = torch.stack([T.to_tensor(image) for image in images])
    expected = torch.stack([T.to_tensor(ImageOps.equalize(image)) for image in images])
    torch.testing.assert_close(batches.equalised(pixels), expected)

    only_solarise = torch.tensor([0, 0, 0, 0.5, 0.5, 1, 1, 0, 0, 0, 0, 0, 99.5 / 255, 1, 0, 0]).expand(3, -1)
    expected = torch.stack([T.to_tensor(ImageOps.solarize(image, 100)) for image in images])
    torch.testing.assert_close(batches.cifar_view(pixels, only_solarise, small=False), expected)
