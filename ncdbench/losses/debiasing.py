"""DebGCD's detector and hard pseudo-labels (Liu and Han 2025). `inside` is (view, image, known class) probabilities."""

import torch
from torch import Tensor

from ncdbench.losses.basics import TAU, mean

FLOOR = 1e-8


def one_versus_all(inside: Tensor, labels: Tensor) -> Tensor:
    """A labelled image is inside its own class, and outside the one that claims it most."""
    own = labels[:, None].expand(*inside.shape[:-1], 1)
    hardest = (-(1 - inside + FLOOR).log()).scatter(-1, own, 0.0).amax(-1)
    return mean(hardest - (inside.gather(-1, own)[..., 0] + FLOOR).log())


def sharpness(inside: Tensor) -> Tensor:
    return mean(-inside * (inside + FLOOR).log() - (1 - inside) * (1 - inside + FLOOR).log())


def agreement(inside: Tensor) -> Tensor:
    return mean(2 * (inside[0] - inside[1]).square().sum(-1))


def hard_pseudo_labels(
    teacher: Tensor, logits: Tensor, weights: Tensor, threshold: float, tau: float = TAU, first_open: int = 0
) -> Tensor:
    """Cross-entropy of `logits` to the `teacher` logits' best class, where that is likelier than `threshold`."""
    chance, best = (teacher.detach()[..., first_open:] / tau).softmax(-1).max(-1)
    losses = -(logits / tau).log_softmax(-1).gather(-1, best[..., None] + first_open)[..., 0]
    return mean(torch.where(chance >= threshold, weights.detach() * losses, 0))
