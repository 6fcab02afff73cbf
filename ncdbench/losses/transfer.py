"""Adaptive knowledge transfer (the AKT paper, section 3 and appendix E)."""

import torch
from torch import Tensor

from ncdbench.losses.basics import TAU, mean, unit


def mutual_information(
    student: Tensor, target: Tensor, negatives: Tensor, *, select_channels: bool, tau: float = TAU
) -> Tensor:
    """InfoNCE that draws each student feature to its target, on the channels where the target is positive."""
    student, target = unit(student), unit(target).detach()
    if select_channels:
        student = student * (target > 0)
    positive = (student * target).sum(-1, keepdim=True)
    return -mean((torch.cat([positive, student @ negatives.T], dim=-1) / tau).log_softmax(-1)[..., 0])


def feature_mse(student: Tensor, target: Tensor) -> Tensor:
    return mean((unit(student) - unit(target).detach()).square().sum(-1))


@torch.no_grad()
def mixed_negatives(labelled: Tensor, unlabelled: Tensor) -> Tensor:
    """Each unlabelled feature mixed with a random labelled one, which weighs more than half."""
    if not len(labelled):
        return unlabelled[:0]
    partners = labelled[torch.randint(len(labelled), (len(unlabelled),), device=labelled.device)]
    share = 1 - torch.rand_like(unlabelled[:, :1]) / 2
    return unit(share * unit(partners) + (1 - share) * unit(unlabelled))
