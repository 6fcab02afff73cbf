"""Refine on plain matrices: whitening, neighbours, a constrained Ward tree and k-means."""

from dataclasses import dataclass, fields
from typing import Literal, Self

import torch
from torch import Tensor

from ncdbench.clustering.kmeans import BLOCK, cluster_means, lloyd, semi_supervised_kmeans
from ncdbench.clustering.neighbours import smoothed
from ncdbench.clustering.ward import ward_centres
from ncdbench.clustering.whitening import whitening, within_class_differences
from ncdbench.losses.basics import TAU, unit


@dataclass(frozen=True)
class Steps:
    shrinkage: float = 0.5  # 1 turns the whitening off
    neighbours: int = 12
    neighbour_temperature: float = 0.1
    centres_from: Literal["ward", "kmeans"] = "ward"
    tree_points: int = 30_000
    rounds: int = 2

    @classmethod
    def of(cls, config: object) -> Self:
        """From the fields of the same names in a method's config."""
        return cls(**{each.name: getattr(config, each.name) for each in fields(cls) if hasattr(config, each.name)})


@dataclass(frozen=True)
class Model:
    """What places a new row. Its features are of unit length, as in the fit."""

    mean: Tensor
    transform: Tensor
    points: Tensor  # the whitened training rows, which lend their neighbourhood to new ones
    centres: Tensor
    steps: Steps

    def whitened(self, features: Tensor) -> Tensor:
        return unit((features - self.mean) @ self.transform)

    def scores(self, features: Tensor) -> Tensor:
        """Logits, rows by clusters."""
        own = self.whitened(features)
        shared = smoothed(own, self.points, self.steps.neighbours, self.steps.neighbour_temperature)
        return _scores(own, shared, self.centres)

    def predict(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's cluster and confidence."""
        best = [self.scores(block).softmax(1).max(1) for block in features.split(BLOCK)]
        return torch.cat([part.indices for part in best]), torch.cat([part.values for part in best])


@dataclass(frozen=True)
class Refined:
    model: Model
    clusters: Tensor  # of every row; the known classes keep their numbers, and a labelled row its label
    confidence: Tensor  # 1 for a labelled row
    smooth: Tensor  # every row, whitened and averaged with its neighbours: where the clusters were found


def refine(
    features: Tensor, labels: Tensor, classes: int, steps: Steps | None = None, *, first_open: int = 0, seed: int = 0
) -> Refined:
    """Sorts unit `features` into `classes` clusters. A label is -1 or a known class, counted from 0 without gaps.

    Unlabelled rows join clusters from `first_open` on: 0 in GCD, the number of known classes in NCD.
    """
    steps = steps or Steps()
    mean, clusters = features.mean(0), labels
    for turn in range(steps.rounds):
        transform = whitening(within_class_differences(features, clusters), steps.shrinkage)
        points = unit((features - mean) @ transform)
        smooth = smoothed(points, points, steps.neighbours, steps.neighbour_temperature)
        if turn:
            centres = cluster_means(smooth, clusters, classes)
        elif steps.centres_from == "ward":
            centres = ward_centres(smooth, labels, classes, first_open, steps.tree_points)
        else:
            centres = semi_supervised_kmeans(smooth, labels, classes, first_open=first_open, seed=seed).centres
        clustering = lloyd(smooth, labels, centres, first_open)
        centres, clusters = clustering.centres, clustering.assignment
    free = labels < 0
    best = [
        _scores(points[rows], smooth[rows], centres)[:, first_open:].softmax(1).max(1)
        for rows in free.nonzero()[:, 0].split(BLOCK)
    ]
    clusters, confidence = labels.clone(), torch.ones_like(points[:, 0])
    clusters[free] = torch.cat([part.indices for part in best]) + first_open
    confidence[free] = torch.cat([part.values for part in best])
    return Refined(Model(mean, transform, points, centres, steps), clusters, confidence, smooth)


def _scores(own: Tensor, smooth: Tensor, centres: Tensor) -> Tensor:
    """A row's own feature has half the say, so that one which only its neighbours place is doubted."""
    return unit(own + smooth) @ unit(centres).T / TAU
