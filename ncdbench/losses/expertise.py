"""SelEx's losses, on distances in place of cosines (Rastegar et al. 2024, as corrected in November 2026)."""

import torch
from torch import Tensor

from ncdbench.losses.basics import mean
from ncdbench.losses.contrastive import contrast


def distances(points: Tensor) -> Tensor:
    """Between all views of (view, image, channel) points. The floor guards the gradient where an image repeats."""
    flat = points.flatten(0, 1)
    squares = flat.square().sum(1)
    return (squares[:, None] + squares - 2 * flat @ flat.T).clamp(min=1e-8).sqrt()


def distance_supcon(points: Tensor, labels: Tensor, temperature: float = 0.07) -> Tensor:
    return contrast(-distances(points) / temperature, labels.repeat(len(points)))


def self_expertise(points: Tensor, features: Tensor, gaps: Tensor, smoothing: float, temperature: float) -> Tensor:
    """Contrast whose targets give `smoothing` to the views that lie farther than each (level, image) gap."""
    itself = torch.eye(2 * points.shape[1], dtype=torch.bool, device=points.device)
    weights = 0.5 ** torch.arange(len(gaps), device=gaps.device)
    far = ((distances(features.detach()) > gaps.repeat(1, 2)[:, None]) * weights[:, None, None]).sum(0)
    targets = (1 - smoothing) * itself.roll(points.shape[1], 1) + smoothing * far / far.sum(1).clamp(min=1e-8)
    log_p = (-distances(points) / temperature).masked_fill(itself, -1e9).log_softmax(1)
    return -mean((targets * log_p).masked_fill(itself, 0).sum(1))
