"""What an estimator of the class count takes and gives."""

from dataclasses import dataclass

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
