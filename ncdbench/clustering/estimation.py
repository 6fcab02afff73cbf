"""What an estimator of the class count takes and gives."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from typing import TypeVar

from torch import Tensor


@dataclass(frozen=True)
class Problem:
    features: Tensor  # of the evaluation crops of all training images; unit length, on the host
    averaged: Tensor  # the same, averaged over each image's stored views
    labels: Tensor  # -1 for an unlabelled image
    setting: str
    min_k: int
    max_k: int
    seed: int
    sampled: bool = False  # the rows are a sample, in which the share of labels is not the pile's
    # For a slow search to fill, by count. After a kill it finds them here again.
    scores: MutableMapping[int, float] = field(default_factory=dict, compare=False)

    @property
    def known(self) -> int:
        return int(self.labels.max()) + 1


@dataclass(frozen=True)
class Estimate:
    classes: int  # known and novel
    curve: dict[int, float]  # the score at each count that was tried
    score_name: str = "score"
    low: int | None = None
    high: int | None = None
    other: int | None = None  # the count at a second good grain, such as families beside species


Estimator = TypeVar("Estimator", bound=Callable[[Problem], Estimate])


def for_any_pile(estimator: Estimator) -> Estimator:
    """Declares that it needs no labels, may find no novel class, and takes a pile without its flagged photos.

    It is given a sample of a huge pile, and an upper bound that grows with the pile.
    """
    vars(estimator)["for_any_pile"] = True
    return estimator


def takes_any_pile(estimator: object) -> bool:
    return getattr(estimator, "for_any_pile", False)
