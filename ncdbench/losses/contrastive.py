"""Contrastive losses on (view, image, channel) projections."""

import torch
from torch import Tensor

from ncdbench.losses.basics import mean, unit


def supcon(projections: Tensor, labels: Tensor, temperature: float = 0.07) -> Tensor:
    """Draws each view to all other views with its label (Khosla et al. 2020)."""
    vectors = unit(projections).flatten(0, 1)
    return contrast(vectors @ vectors.T / temperature, labels.repeat(len(projections)))


def contrast(scores: Tensor, labels: Tensor) -> Tensor:
    """`supcon` on any square matrix of similarities, with a label for each row."""
    itself = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    log_p = scores.masked_fill(itself, -1e9).log_softmax(-1)
    positive = (labels[:, None] == labels) & ~itself
    return -mean((log_p * positive).sum(-1) / positive.sum(-1))


def info_nce(projections: Tensor, temperature: float = 1.0) -> Tensor:
    """Draws each view to the other view of its image."""
    return supcon(projections, torch.arange(projections.shape[1], device=projections.device), temperature)
