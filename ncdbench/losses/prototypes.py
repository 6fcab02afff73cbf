"""ProtoGCD's two terms (Ma et al. 2025)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ncdbench.losses.basics import TAU, cross_entropy, mean, unit


def adaptive_distillation(
    logits: Tensor, hard_share: float, teacher_tau: float, tau: float = TAU, first_open: int = 0
) -> Tensor:
    """Self-distillation of (view, image, class) logits whose most confident `hard_share` have one-hot targets."""
    soft = (logits.detach()[..., first_open:] / teacher_tau).softmax(-1)
    top = soft.topk(min(2, soft.shape[-1])).values
    ranks = (top[..., 0] / (top[..., -1] + 1e-6)).argsort(descending=True, stable=True).argsort()
    hard = torch.zeros_like(soft).scatter_(-1, soft.argmax(-1, keepdim=True), 1.0)
    targets = torch.where((ranks < math.floor(hard_share * soft.shape[1]))[..., None], hard, soft)
    return mean(cross_entropy(F.pad(targets, (first_open, 0)).flip(0), logits / tau))


def separation(prototypes: Tensor, tau: float = TAU) -> Tensor:
    """Falls as the prototypes move apart."""
    itself = torch.eye(len(prototypes), dtype=torch.bool, device=prototypes.device)
    scores = (unit(prototypes) @ unit(prototypes).T / tau).masked_fill(itself, -1e4)
    return (scores.logsumexp(1) - math.log(max(1, len(prototypes) - 1))).mean()
