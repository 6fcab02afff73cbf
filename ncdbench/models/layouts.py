"""How one view's trunk output lies in a record of the store.

The 8-bit layout takes the rows of `Trunk` for the class-token tail. Only normalised tokens bear 8 bits: the raw class
token, with its outliers, keeps 16.
"""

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


class SixteenBits:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.record = np.dtype([("tokens", "f2", shape)])

    def encode(self, outputs: Tensor) -> dict[str, Tensor]:
        return {"tokens": outputs.half()}

    def decode(self, records: Tensor, out: Tensor) -> None:
        out.copy_(records.view(torch.float16).view(out.shape))


class EightBits:
    """Half the bytes of `SixteenBits`, since nothing lies beside the tokens.

    The normalised class token is computed again from the raw one. A token's scale is a byte, spread over the lowest
    bits of its first eight channels.
    """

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
