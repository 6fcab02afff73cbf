"""Swapped prediction with Sinkhorn targets (UNO, Fini et al. 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ncdbench.losses.basics import TAU


@torch.no_grad()
def sinkhorn(logits: Tensor, epsilon: float = 0.05, iterations: int = 3) -> Tensor:
    """Soft assignments that spread the images evenly over the clusters. Each row sums to 1."""
    # In logarithms and at least 32 bits, since exp(logit / epsilon) overflows.
    log_q = logits.to(torch.promote_types(logits.dtype, torch.float32)) / epsilon
    for _ in range(iterations):
        log_q = log_q.log_softmax(-2).log_softmax(-1)
    return log_q.exp() if iterations else log_q.softmax(-1)


def joint_targets(labels: Tensor, assignments: Tensor, outputs: int) -> Tensor:
    """One-hot rows for the labelled images, then the unlabelled ones' assignments to the last outputs."""
    labelled = assignments.new_zeros(len(labels), outputs).scatter_(1, labels[:, None], 1)
    unlabelled = F.pad(assignments, (outputs - assignments.shape[-1], 0))
    return torch.cat([labelled.expand(*assignments.shape[:-2], -1, -1), unlabelled], dim=-2)


def swapped_prediction(logits: Tensor, targets: Tensor, tau: float = TAU) -> Tensor:
    """For each head, the cross-entropy of every view against the target of every other, large view.

    `logits` are (view, head, image, output). `targets` are alike, for the large views, which come first.
    """
    log_p = (logits / tau).log_softmax(-1)
    other_views = log_p.sum(0) - log_p[: len(targets)]
    pairs = len(targets) * (len(logits) - 1)
    return -(targets * other_views).sum((0, 2, 3)) / (pairs * max(1, logits.shape[2]))


def uno_loss(
    logits: Tensor,
    labels: Tensor,
    first_open: int,
    *,
    large_views: int = 2,
    tau: float = TAU,
    epsilon: float = 0.05,
    iterations: int = 3,
) -> Tensor:
    """UNO's loss for each head. The first len(labels) images are labelled; the rest take outputs from `first_open`."""
    assignments = sinkhorn(logits[:large_views, :, len(labels) :, first_open:], epsilon, iterations)
    return swapped_prediction(logits, joint_targets(labels, assignments, logits.shape[-1]), tau)
