"""How one view's trunk output lies in a record of the store.

The 8-bit layouts take the rows of `Trunk` for the class-token tail. Only normalised tokens bear 8 bits: the raw class
token, with its outliers, keeps 16.
"""

import re
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ncdbench.models.packed import PackedViews


class Layout(Protocol):
    record: np.dtype

    def encode(self, outputs: Tensor) -> dict[str, Tensor]:
        """The values of the record's fields."""

    def decode(self, records: Tensor, out: Tensor) -> None:
        """From records as rows of bytes to trunk outputs, in `out`."""

    def plausible(self, outputs: Tensor) -> Tensor:
        """For each decoded view, False when it holds zeros or noise in place of a trunk's output."""


def _are_normalised(outputs: Tensor) -> Tensor:
    """LayerNorm leaves every token with a mean square of 1."""
    squares = outputs[:, 1:].norm(dim=2).square() / outputs.shape[2]
    return ((squares - 1).abs() < 0.1).all(1) & outputs[:, 0].isfinite().all(1) & outputs[:, 0].any(1)


class SixteenBits:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.record = np.dtype([("tokens", "f2", shape)])

    def encode(self, outputs: Tensor) -> dict[str, Tensor]:
        return {"tokens": outputs.half()}

    def decode(self, records: Tensor, out: Tensor) -> None:
        out.copy_(records.view(torch.float16).view(out.shape))

    def plausible(self, outputs: Tensor) -> Tensor:
        # No token is all zeros, though a channel of a ResNet can be. One random value in 32 is not finite.
        lengths = (outputs if outputs.ndim == 3 else outputs.flatten(1)[:, None]).norm(dim=2)
        return (lengths.isfinite() & (lengths > 0)).all(1)


class EightBits:
    """Half the bytes of `SixteenBits`, since nothing lies beside the tokens.

    The normalised class token is computed again from the raw one. A token's scale is a byte, spread over the lowest
    bits of its first eight channels.
    """

    plausible = staticmethod(_are_normalised)
    STEPS = 40  # scales to a doubling: a byte then reaches 83, more than LayerNorm gives below 6,800 channels

    def __init__(self, shape: tuple[int, ...], eps: float) -> None:
        rows, width = shape
        self.record = np.dtype([("exact", "f2", width), ("tokens", "i1", (rows - 2, width))])
        self.width, self.eps = width, eps

    def _scale(self, code: Tensor) -> Tensor:
        return torch.exp2(code / self.STEPS) / 126  # 127 is left for the odd neighbour

    def encode(self, outputs: Tensor) -> dict[str, Tensor]:
        tokens = outputs[:, 2:]
        code = (tokens.abs().amax(2, keepdim=True).log2() * self.STEPS).ceil().clamp(0, 255)
        bits = (code.int() >> torch.arange(8, device=code.device)) & 1
        steps = (tokens / self._scale(code)).clamp_(-126, 126)
        steps[..., :8] = ((steps[..., :8] - bits) / 2).round() * 2 + bits
        return {"exact": outputs[:, 0].half(), "tokens": steps.round_().char()}

    def packed(self, records: Tensor) -> PackedViews:
        token = records[:, : 2 * self.width].contiguous().view(torch.float16).float()
        tokens = records[:, 2 * self.width :].unflatten(1, (-1, self.width))
        code = (tokens[..., :8] & 1).float() @ torch.exp2(torch.arange(8.0, device=records.device))
        normed = F.layer_norm(token, (self.width,), eps=self.eps)
        return PackedViews(token, normed, tokens.view(torch.int8), self._scale(code))

    def decode(self, records: Tensor, out: Tensor) -> None:
        views = self.packed(records)
        out[:, 0], out[:, 1] = views.token, views.normed
        out[:, 2:].copy_(views.others).mul_(views.scales[..., None])


class EightBitsWithScales:
    """Every normalised token with a 16-bit scale beside it. A store that has this layout keeps it."""

    plausible = staticmethod(_are_normalised)

    def __init__(self, shape: tuple[int, ...]) -> None:
        rows, width = shape[0] - 1, shape[1]
        self.record = np.dtype([("exact", "f2", width), ("scale", "f2", (rows, 1)), ("tokens", "i1", (rows, width))])

    def encode(self, outputs: Tensor) -> dict[str, Tensor]:
        scale = (outputs[:, 1:].abs().amax(2, keepdim=True) / 127).clamp(min=1e-4).half()
        tokens = (outputs[:, 1:] / scale).round_().clamp_(-127, 127).char()
        return {"exact": outputs[:, 0].half(), "scale": scale, "tokens": tokens}

    def decode(self, records: Tensor, out: Tensor) -> None:
        rows, width = out.shape[1] - 1, out.shape[2]
        exact, scale, tokens = records.split([2 * width, 2 * rows, rows * width], dim=1)
        out[:, 0] = exact.contiguous().view(torch.float16)
        scale = scale.contiguous().view(torch.float16).float()
        out[:, 1:].copy_(tokens.view(torch.int8).unflatten(1, (rows, width))).mul_(scale[:, :, None])


def half_size_name(key: str, eps: float) -> str:
    """The name of a folder of `EightBits`. It holds all that `layout_of` needs, so no reader can take another."""
    return f"{key}-half-{eps}"


def layout_of(folder_name: str, shape: tuple[int, ...], bits: int) -> Layout:
    if bits != 8:
        return SixteenBits(shape)
    half = re.fullmatch(r"[0-9a-f]{16}-half-(.+)", folder_name)
    return EightBits(shape, float(half[1])) if half else EightBitsWithScales(shape)
