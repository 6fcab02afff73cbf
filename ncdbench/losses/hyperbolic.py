"""The Poincare ball of curvature c, as HypCD uses it (Liu, He and Han 2025)."""

import torch
from torch import Tensor

FLOOR = 1e-5


def _length(vectors: Tensor) -> Tensor:
    return vectors.norm(dim=-1, keepdim=True).clamp(min=FLOOR)


def shortened(vectors: Tensor, most: float) -> Tensor:
    return vectors * (most / _length(vectors)).clamp(max=1)


def into_ball(vectors: Tensor, c: float) -> Tensor:
    """The exponential map at the origin, kept off the rim."""
    scaled = c**0.5 * _length(vectors)
    return shortened(scaled.tanh() * vectors / scaled, 0.999 / c**0.5)


def mobius_add(u: Tensor, v: Tensor, c: float) -> Tensor:
    uv, uu, vv = ((a * b).sum(-1, keepdim=True) for a, b in ((u, v), (u, u), (v, v)))
    return ((1 + 2 * c * uv + c * vv) * u + (1 - c * uu) * v) / (1 + 2 * c * uv + c**2 * uu * vv + FLOOR)


def hyperbolic_linear(points: Tensor, weight: Tensor, bias: Tensor, c: float) -> Tensor:
    """The bias is added at curvature 1, as in the code that made the published figures."""
    root, product = c**0.5, points @ weight.T
    stretch = (root * _length(points)).clamp(max=1 - FLOOR).atanh() * _length(product) / _length(points)
    moved = shortened(stretch.tanh() * product / (_length(product) * root), 0.999 / root)
    return shortened(mobius_add(moved, into_ball(bias, c), 1.0), 0.999 / root)


def ball_distances(points: Tensor, c: float) -> Tensor:
    squares = points.square().sum(-1)
    apart = (squares[:, None] + squares - 2 * points @ points.T).clamp(min=0)
    ratio = 2 * c * apart / ((1 - c * squares[:, None]) * (1 - c * squares))
    return torch.acosh(1 + ratio.clamp(min=1e-6)) / c**0.5  # its slope at 1 is infinite
