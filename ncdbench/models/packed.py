"""The class token's attention over stored tokens that stay in 8 bits.

A batch of them in floats is far larger than a processor's cache, and reading it back costs more than the products do.
So they are widened a few views at a time, once for each direction.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

CACHED_BYTES = 2_500_000  # of floats at a time


@dataclass(frozen=True)
class PackedViews:
    token: Tensor  # (view, channel): the raw class token
    normed: Tensor  # the same, normalised
    others: Tensor  # (view, token, channel) bytes
    scales: Tensor  # (view, token): what a step of each is worth

    def __len__(self) -> int:
        return len(self.token)

    def widened(self, dtype: torch.dtype, *beside: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """A few views at a time: their unscaled tokens, the class token first; the scales; their part of `beside`."""
        _, count, width = self.others.shape
        step = max(1, CACHED_BYTES // (dtype.itemsize * (count + 1) * width))
        buffer = torch.empty(step, count + 1, width, dtype=dtype)
        scales = torch.nn.functional.pad(self.scales, (1, 0), value=1.0)[:, None]
        parts = (whole.split(step) for whole in (self.normed, self.others, scales, *beside))
        for normed, others, *rest in zip(*parts, strict=True):
            tokens = buffer[: len(others)]
            tokens[:, 0], tokens[:, 1:] = normed, others
            yield tokens, *rest

    def attend(self, probes: Tensor) -> Tensor:
        """For each (view, head) probe, the view's tokens averaged by the softmax of their products with it."""
        with torch.autocast("cpu", enabled=False):  # the products take the probes' type, and the softmax 32 bits
            return _Attention.apply(probes, self)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, probes: Tensor, views: PackedViews) -> Tensor:
        attended, context.views, context.weights = torch.empty_like(probes), views, []
        for tokens, scales, probe, out in views.widened(probes.dtype, probes, attended):
            weights = torch.bmm(probe, tokens.mT).float().mul_(scales).softmax(-1)
            out.copy_(torch.bmm((weights * scales).to(tokens.dtype), tokens))
            context.weights.append(weights)
        return attended

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        of_probes = torch.empty_like(gradients[0])
        chunks = context.views.widened(of_probes.dtype, gradients[0], of_probes)
        for (tokens, scales, gradient, out), weights in zip(chunks, context.weights, strict=True):
            weighted = torch.bmm(gradient, tokens.mT).float().mul_(scales).mul_(weights)
            of_scores = weighted.addcmul_(weights, weighted.sum(-1, keepdim=True), value=-1)
            out.copy_(torch.bmm(of_scores.mul_(scales).to(tokens.dtype), tokens))
        return of_probes, None
