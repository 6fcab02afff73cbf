"""SelEx's losses, on distances in place of cosines (Rastegar et al. 2024, as corrected in November 2026)."""

from itertools import pairwise

import torch
from torch import Tensor

from ncdbench.losses.basics import mean
from ncdbench.losses.contrastive import contrast


def slice_metrics(weight: Tensor, halvings: int) -> Tensor:
    """W'W for all rows of a layer's weight, then for their first half, their first quarter and so on.

    Distances between the layer's outputs are those between its inputs under this metric, so no output is computed.
    """
    ends = [max(1, len(weight) >> level) for level in range(halvings, -1, -1)]
    parts = weight.split([end - start for start, end in pairwise([0, *ends])])
    grams = torch.stack([part.T @ part.detach() for part in parts]).cumsum(0).flip(0)
    return grams + grams.mT - grams.detach()  # by symmetry, the whole gradient from one product with the weight


def distances(points: Tensor, metric: Tensor | None = None) -> Tensor:
    """Between all views of (view, image, channel) points. The floor guards the gradient where an image repeats."""
    flat = points.flatten(0, 1)
    products = (flat if metric is None else flat @ metric) @ flat.T
    squares = products.diagonal()
    return (squares[:, None] + squares - 2 * products).clamp(min=1e-8).sqrt()


def distance_supcon(points: Tensor, labels: Tensor, temperature: float = 0.07, metric: Tensor | None = None) -> Tensor:
    return contrast(-distances(points, metric) / temperature, labels.repeat(len(points)))


def self_expertise(
    points: Tensor, features: Tensor, gaps: Tensor, smoothing: float, temperature: float, metric: Tensor | None = None
) -> Tensor:
    """Contrast whose targets give `smoothing` to the views that lie farther than each (level, image) gap."""
    itself = torch.eye(2 * points.shape[1], dtype=torch.bool, device=points.device)
    weights = 0.5 ** torch.arange(len(gaps), device=gaps.device)
    far = ((distances(features.detach()) > gaps.repeat(1, 2)[:, None]) * weights[:, None, None]).sum(0)
    targets = (1 - smoothing) * itself.roll(points.shape[1], 1) + smoothing * far / far.sum(1).clamp(min=1e-8)
    log_p = (-distances(points, metric) / temperature).masked_fill(itself, -1e9).log_softmax(1)
    return -mean((targets * log_p).masked_fill(itself, 0).sum(1))
