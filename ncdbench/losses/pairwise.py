"""Losses on pairs of images, from probabilities of shape (2 views, image, output)."""

import torch
from torch import Tensor

from ncdbench.losses.basics import mean, unit

TINY = 1e-7


def same_top_channels(features: Tensor, top: int) -> Tensor:
    """Ranking statistics (Han et al. 2020): whether two images' largest channels are the same set."""
    chosen = torch.zeros_like(features).scatter_(1, features.topk(top, dim=1).indices, 1)
    return chosen @ chosen.T == top


def pair_bce(probabilities: Tensor, same: Tensor) -> Tensor:
    """Binary cross-entropy on whether each pair of images shares an output."""
    agreement = probabilities[0] @ probabilities[1].T
    return -mean(torch.where(same, agreement, 1 - agreement).clamp(min=TINY).log())


def view_mse(probabilities: Tensor) -> Tensor:
    return mean((probabilities[0] - probabilities[1]).square())


def partner_agreement(probabilities: Tensor, partners: Tensor) -> Tensor:
    """ORCA's pair term (Cao et al. 2022) for the last len(partners) images."""
    anchors = probabilities[0, probabilities.shape[1] - len(partners) :]
    return -mean((anchors * probabilities[1, partners]).sum(-1).clamp(min=TINY).log())


@torch.no_grad()
def nearest_others(features: Tensor) -> Tensor:
    return (unit(features) @ unit(features).T).fill_diagonal_(-2).argmax(1)


def random_classmates(labels: Tensor) -> Tensor:
    """For each image another one with its label, or itself when it has none."""
    if not len(labels):
        return labels
    same = labels[:, None] == labels
    return (same * (1 + torch.rand(same.shape, device=labels.device))).fill_diagonal_(0.5).argmax(1)
