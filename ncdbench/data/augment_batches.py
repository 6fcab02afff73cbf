"""The augmentation of networks trained whole, on a batch of small images on its device.

Every image has its own row of uniform `draws`, so nothing is shared within a batch and nothing waits for the host.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

DRAWS = 16


def digits_view(pixels: Tensor, draws: Tensor) -> Tensor:
    """A slight turn, zoom and shift. Digits are not flipped."""
    angle, zoom, across, down = (2 * draws[:, :4] - 1).unbind(1)
    cos, sin = (1 + 0.1 * zoom) * (0.2 * angle).cos(), (1 + 0.1 * zoom) * (0.2 * angle).sin()
    affine = torch.stack([cos, -sin, 0.15 * across, sin, cos, 0.15 * down], 1).view(-1, 2, 3)
    return F.grid_sample(pixels, F.affine_grid(affine, list(pixels.shape), False), align_corners=False)


def cifar_view(pixels: Tensor, draws: Tensor, *, small: bool) -> Tensor:
    """UNO's large or small view, for pixels from 0 to 1."""
    pixels = crop_and_flip(pixels, draws[:, :6], small=small)
    jitter, solarise, equalise = (0.8, 0.2, 0.2) if small else (0.6, 0.1, 0.1)
    draws = draws[:, :, None, None, None]
    pixels = torch.where(draws[:, 6] < jitter, colour_jitter(pixels, 2 * draws[:, 7:11] - 1), pixels)
    pixels = torch.where((draws[:, 11] < solarise) & (pixels >= draws[:, 12]), 1 - pixels, pixels)
    return torch.where(draws[:, 13] < equalise, equalised(pixels), pixels)


def crop_and_flip(pixels: Tensor, draws: Tensor, *, small: bool) -> Tensor:
    kind, area, aspect, across, down, flip = draws.unbind(1)
    side = pixels.shape[-1]
    area = 0.3 + 0.5 * area if small else 0.5 + 0.5 * area
    aspect = ((2 * aspect - 1) * math.log(4 / 3)).exp()
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    x, y = (2 * across - 1) * (1 - width), (2 * down - 1) * (1 - height)
    if not small:  # even odds of a whole-pixel shift, which is a crop after padding by 4
        shifted = kind < 0.5
        width, height = width.masked_fill(shifted, 1), height.masked_fill(shifted, 1)
        x = torch.where(shifted, ((9 * across).floor() - 4) * 2 / side, x)
        y = torch.where(shifted, ((9 * down).floor() - 4) * 2 / side, y)
    zero = torch.zeros_like(x)
    affine = torch.stack([torch.where(flip < 0.5, -width, width), zero, x, zero, height, y], 1).view(-1, 2, 3)
    out = round(side * 18 / 32) if small else side
    return F.grid_sample(pixels, F.affine_grid(affine, [len(pixels), 3, out, out], False), align_corners=False)


def colour_jitter(pixels: Tensor, amounts: Tensor) -> Tensor:
    """Brightness 0.4, contrast 0.4, saturation 0.2 and hue 0.1, each scaled by an amount from -1 to 1."""
    brightness, contrast, saturation, hue = amounts.unbind(1)
    pixels = (pixels * (1 + 0.4 * brightness)).clamp(0, 1)
    pixels = torch.lerp(_grey(pixels).mean((2, 3), keepdim=True), pixels, 1 + 0.4 * contrast).clamp(0, 1)
    pixels = torch.lerp(_grey(pixels), pixels, 1 + 0.2 * saturation).clamp(0, 1)
    return _turn_hue(pixels, 0.1 * hue)


def _grey(pixels: Tensor) -> Tensor:
    return 0.299 * pixels[:, :1] + 0.587 * pixels[:, 1:2] + 0.114 * pixels[:, 2:]


def _turn_hue(pixels: Tensor, turn: Tensor) -> Tensor:
    red, green, blue = pixels.split(1, dim=1)
    value = pixels.amax(1, keepdim=True)
    chroma = value - pixels.amin(1, keepdim=True)
    safe = chroma.clamp(min=1e-8)
    sixths = torch.where(value == green, 2 + (blue - red) / safe, 4 + (red - green) / safe)
    sixths = torch.where(value == red, (green - blue) / safe, sixths) + 6 * turn
    phase = torch.cat([sixths + 5, sixths + 3, sixths + 1], dim=1) % 6
    return value - chroma * torch.minimum(phase, 4 - phase).clamp(0, 1)


def equalised(pixels: Tensor) -> Tensor:
    """Histogram equalisation of each channel, by Pillow's rule."""
    levels = (pixels * 255).round().long().flatten(2)
    counts = levels.new_zeros(*levels.shape[:2], 256).scatter_add_(2, levels, torch.ones_like(levels))
    step = (levels.shape[2] - counts.gather(2, levels.amax(2, keepdim=True))) // 255
    table = ((counts.cumsum(2) - counts + step // 2) // step.clamp(min=1)).clamp(max=255)
    return torch.where(step > 0, table.gather(2, levels), levels).view(pixels.shape) / 255
