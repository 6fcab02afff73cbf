"""Inter-class and intra-class constraints (IIC, Li et al. 2023)."""

import torch
from torch import Tensor

from ncdbench.losses.basics import TAU, mean


def inter_class(labelled: Tensor, unlabelled: Tensor, tau: float = TAU) -> Tensor:
    """Minus the symmetric KL between every labelled and every unlabelled image's prediction."""
    if not labelled.numel() or not unlabelled.numel():
        return labelled.new_zeros(())
    log_p, log_q = (labelled / tau).log_softmax(-1), (unlabelled / tau).log_softmax(-1)
    p, q = log_p.exp(), log_q.exp()
    # The mean over all pairs factors into means over each side.
    own = (p * log_p).mean(-2) + (q * log_q).mean(-2)
    crossed = p.mean(-2) * log_q.mean(-2) + q.mean(-2) * log_p.mean(-2)
    return -(own - crossed).sum(-1).mean() / 2


def intra_class(logits: Tensor, tau: float = TAU) -> Tensor:
    """The symmetric KL between every two views of an image, divided by the number of outputs."""
    views = len(logits)
    log_p = (logits / tau).log_softmax(-1)
    p = log_p.exp()
    # The sum of KL(v, w) over all ordered pairs of views.
    total = views * (p * log_p).sum(0) - torch.mul(p.sum(0), log_p.sum(0))
    return mean(total) / (views * (views - 1))
