"""Contrast after one step of mean shift (CMS, Choi et al. 2024)."""

import torch
from torch import Tensor

from ncdbench.losses.basics import mean


def shifted(embeddings: Tensor, bank: Tensor, neighbours: int) -> Tensor:
    """Half-way to the mean of the nearest bank entries but the first, which stands for the image itself."""
    nearest = (embeddings.detach() @ bank.T).topk(min(neighbours + 1, len(bank))).indices[..., 1:]
    moved = (embeddings + bank[nearest].mean(-2)) / 2
    return moved / moved.detach().norm(dim=-1, keepdim=True)


def shift_contrast(points: Tensor, temperature: float) -> Tensor:
    """For (2 views, image, channel) points. The sum runs over other images only, so it can be negative."""
    flat, images = points.flatten(0, 1), torch.arange(points.shape[1], device=points.device).repeat(2)
    others = (flat @ flat.T / temperature).masked_fill(images[:, None] == images, -1e4).logsumexp(1)
    return mean(others - (points[0] * points[1]).sum(-1).repeat(2) / temperature)
