"""Class-level and instance-level relations (the relations paper, Zhou and Chen).

A side is the pair (known logits, novel logits) of the batch's labelled or unlabelled images.
"""

from typing import Literal

import torch
from torch import Tensor

from ncdbench.losses.basics import TAU, mean, two_way_kl, unit

Side = tuple[Tensor, Tensor]
Reading = Literal["probabilities", "unit-rows", "softmax-rows"]


def class_transitions(labelled: Side, unlabelled: Side, reading: Reading, tau: float = TAU) -> Side:
    """The round trips known-novel-known and novel-known-novel, with their rows normalised."""
    parts = [*labelled, *unlabelled]
    if reading == "probabilities":
        parts = [(part / tau).softmax(-1) for part in parts]
    known_to_novel = parts[0].mT @ parts[1]
    novel_to_known = parts[3].mT @ parts[2]

    def normalised(cycle: Tensor) -> Tensor:
        if reading == "probabilities":
            return cycle / cycle.sum(-1, keepdim=True).clamp(min=1e-12)
        return unit(cycle) if reading == "unit-rows" else cycle.softmax(-1)

    return normalised(known_to_novel @ novel_to_known), normalised(novel_to_known @ known_to_novel)


def class_cycle(labelled: Side, unlabelled: Side, reading: Reading = "probabilities", tau: float = TAU) -> Tensor:
    """How often a round trip ends in the class where it began (equations 2 to 6). Training maximises it."""
    if not labelled[0].numel() or not unlabelled[0].numel():
        return labelled[0].new_zeros(())
    known, novel = class_transitions(labelled, unlabelled, reading, tau)
    return known.diagonal(dim1=-2, dim2=-1).mean() + novel.diagonal(dim1=-2, dim2=-1).mean()


def instance_consistency(labelled: Side, unlabelled: Side, tau: float = TAU) -> Tensor:
    """How far the known and the novel head disagree on which images are alike (equations 7 to 14)."""
    across = mean(two_way_kl(*[rows @ columns.mT / tau for rows, columns in zip(labelled, unlabelled, strict=True)]))
    return across + (_within(labelled, tau) + _within(unlabelled, tau)) / 2


def _within(side: Side, tau: float) -> Tensor:
    itself = torch.eye(side[0].shape[-2], dtype=torch.bool, device=side[0].device)
    # Finite, because minus infinity would make the masked entries 0 times infinity.
    return mean(two_way_kl(*[(logits @ logits.mT / tau).masked_fill(itself, -1e9) for logits in side]))
