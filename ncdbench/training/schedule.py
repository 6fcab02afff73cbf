"""How a stage is optimised."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Schedule:
    epochs: Count = 100
    batch_size: Annotated[int, Field(ge=2)] = 128
    optimizer: Literal["sgd", "adamw"] = "sgd"
    lr: Positive = 0.1
    backbone_lr: Weight | None = None  # None: the same as lr
    floor: Share = 0.001  # the lowest rate, as a share of the highest
    warmup_epochs: Count = 0
    weight_decay: Weight = 5e-5
    milestones: tuple[Share, ...] = ()  # shares of the run after which the rate falls tenfold, in place of the cosine
    sampler: Literal["shuffle", "balanced", "labelled", "unlabelled", "mostly-labelled"] = "balanced"
    small_views: Count = 0

    def factor(self, epoch: int) -> float:
        """The share of the full rate in this epoch: a linear rise from the floor, then a cosine back to it."""
        if epoch < self.warmup_epochs:
            return self.floor + (1 - self.floor) * epoch / max(1, self.warmup_epochs - 1)
        if self.milestones:
            return 0.1 ** sum(epoch >= round(share * self.epochs) for share in self.milestones)
        done = (epoch - self.warmup_epochs) / max(1, self.epochs - self.warmup_epochs)
        return self.floor + (1 - self.floor) * (1 + math.cos(math.pi * done)) / 2

    def factor_in_two_stages(self, epoch: int, first_share: float) -> float:
        """Each stage runs through the whole schedule."""
        done, length = within_stage(epoch, self.epochs, first_share)
        return replace(self, epochs=length).factor(done)


def second_stage_from(epochs: int, first_share: float) -> int:
    return round(first_share * epochs)


def within_stage(epoch: int, epochs: int, first_share: float) -> tuple[int, int]:
    """The epochs that are done in the current one of two stages, and its length."""
    first = second_stage_from(epochs, first_share)
    return (epoch, first) if epoch < first else (epoch - first, epochs - first)


def ramp(progress: float, length: float) -> float:
    """Rises from exp(-5) to 1 while `progress` goes from 0 to `length`."""
    return math.exp(-5 * (1 - min(progress / length, 1)) ** 2) if length else 1.0
