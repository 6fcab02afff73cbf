"""Refine on plain matrices: whitening, neighbours, a constrained Ward tree and k-means."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from ncdbench.clustering.branches import graph_clusters
from ncdbench.clustering.kmeans import BLOCK, Clustering, cluster_means, lloyd, semi_supervised_kmeans
from ncdbench.clustering.neighbours import quick_neighbours, smoothed
from ncdbench.clustering.spreading import spread, votes
from ncdbench.clustering.ward import ward_centres
from ncdbench.clustering.whitening import neighbour_differences, whitening, within_class_differences
from ncdbench.losses.basics import TAU, unit

MANY = 2**17  # rows that are placed at once
GLANCE = 1000  # rows that show whether a class dominates
DOMINANT = 0.35  # its least share of the rows
UNEVEN = 1.25  # times as many pairs of rows share a cluster once its parts are joined


@dataclass(frozen=True)
class Steps:
    """The defaults were chosen on held-out known classes."""

    shrinkage: Annotated[float, Field(ge=0.01, le=1)] = 0.5  # 1 turns the whitening off
    neighbours: Annotated[int, Field(ge=0)] = 12
    neighbour_temperature: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 0.1
    centres_from: Literal["ward", "kmeans", "either"] = "either"  # Ward's, unless one class dominates
    tree_points: Annotated[int, Field(ge=1)] = 30_000
    rounds: Annotated[int, Field(ge=1)] = 2
    size_power: Annotated[float, Field(ge=0, le=1)] = 0.5
    sides_apart: bool = True  # in NCD, labelled and unlabelled rows are never each other's neighbours


BEST = Steps()


@dataclass(frozen=True)
class Model:
    """What places a new row. Its features are of unit length, as in the fit."""

    mean: Tensor
    transform: Tensor
    points: Tensor  # the whitened training rows, which lend their neighbourhood to new ones
    centres: Tensor
    steps: Steps
    members: Tensor | None = None  # each point's class, where none is novel and so the labels were spread
    unlabelled: Tensor | None = None  # whether each point is, where the two sides are kept apart

    def whitened(self, features: Tensor) -> Tensor:
        return unit((features - self.mean) @ self.transform)

    def scores(self, features: Tensor) -> Tensor:
        """Logits, rows by clusters."""
        own = self.whitened(features)
        return self._scores(own, self._smoothed(own))

    def predict(self, features: Tensor, first_open: int = 0) -> tuple[Tensor, Tensor]:
        """Each row's cluster and confidence."""
        parts = (self.whitened(part) for part in features.split(MANY))
        placed = (self.best(own, self._smoothed(own, first_open), first_open) for own in parts)
        clusters, confidence = zip(*placed, strict=True)
        return torch.cat(clusters), torch.cat(confidence)

    def best(self, own: Tensor, smooth: Tensor, first_open: int) -> tuple[Tensor, Tensor]:
        """As `predict`, from whitened rows and their smoothed form."""
        blocks = zip(own.split(BLOCK), smooth.split(BLOCK), strict=True)
        best = [self._scores(*block)[:, first_open:].softmax(1).max(1) for block in blocks]
        return torch.cat([part.indices for part in best]) + first_open, torch.cat([part.values for part in best])

    def _smoothed(self, own: Tensor, first_open: int = 0) -> Tensor:
        if self.unlabelled is None:
            return smoothed(own, self.points, self.steps.neighbours, self.steps.neighbour_temperature, exact=False)
        if first_open:
            sides = self.unlabelled.new_ones(len(own))
        else:  # a row that may be of a known class takes the side of its nearest point
            sides = self.unlabelled[quick_neighbours(own, self.points, 1)[1][:, 0]]
        return _smoothed_by_side(own, sides, self.points, self.unlabelled, self.steps, exact=False)

    def _scores(self, own: Tensor, smooth: Tensor) -> Tensor:
        """A row's own feature has half the say, so that one which only its neighbours place is doubted."""
        cosines = unit(own + smooth) @ unit(self.centres).T
        if self.members is not None and len(own):
            cosines += votes(own, self.points, self.members, len(self.centres))
        return cosines / TAU


@dataclass(frozen=True)
class Refined:
    model: Model
    clusters: Tensor  # of every row; the known classes keep their numbers, and a labelled row its label
    confidence: Tensor  # 1 for a labelled row


def _smoothed_by_side(
    rows: Tensor, row_sides: Tensor, points: Tensor, point_sides: Tensor, steps: Steps, *, exact: bool = True
) -> Tensor:
    """Training packs each known class tightly, so as neighbours they would draw several novel classes to one spot."""
    smooth = torch.empty_like(rows)
    for side in row_sides.unique():
        own, others = row_sides == side, points[point_sides == side]
        smooth[own] = smoothed(rows[own], others, steps.neighbours, steps.neighbour_temperature, exact=exact)
    return smooth


def _means(rows: Tensor, clusters: Tensor, classes: int) -> Tensor:
    return cluster_means(rows[clusters >= 0], clusters[clusters >= 0], classes)


def _around_a_dominant_class(
    points: Tensor, smooth: Tensor, labels: Tensor, by_ward: Clustering, first_open: int, most: int
) -> tuple[Tensor, Tensor] | None:
    """Centres and clusters by the tree of neighbours, if it finds such a class, which Ward's tree would cut up."""
    classes, ward_sizes = len(by_ward.centres), by_ward.assignment.bincount()
    for rows in sorted({min(each, most, len(points)) for each in (GLANCE, most)}):
        clusters = graph_clusters(points, smooth, labels, classes, first_open, rows)
        found = lloyd(smooth, labels, _means(smooth, clusters, classes), first_open)
        sizes = found.assignment.bincount()
        share, is_joined = sizes.max() / len(points), sizes.square().sum() > UNEVEN * ward_sizes.square().sum()
        if share <= (DOMINANT if is_joined else max(0.5, 2 / classes)):
            return None
    return found.centres, clusters


def refine(
    features: Tensor, labels: Tensor, classes: int, steps: Steps = BEST, *, first_open: int = 0, seed: int = 0
) -> Refined:
    """Sorts unit `features` into `classes` clusters. A label is -1 or a known class, counted from 0 without gaps.

    Unlabelled rows join clusters from `first_open` on: 0 in GCD, the number of known classes in NCD.
    """
    mean, clusters, free = features.mean(0), labels, labels < 0
    apart, is_dominated = steps.sides_apart and first_open > 0, False
    for turn in range(steps.rounds):
        if is_dominated:  # the rows' own mean lies within the dominant class, which would then point every way
            mean = _means(features, clusters, classes).mean(0)
        is_sorted = bool(clusters.max() >= 0)
        differences = within_class_differences(features, clusters) if is_sorted else neighbour_differences(features)
        transform = whitening(differences, steps.shrinkage)
        points = unit((features - mean) @ transform)
        if apart:
            smooth = _smoothed_by_side(points, free, points, free, steps)
        else:
            smooth = smoothed(points, points, steps.neighbours, steps.neighbour_temperature)
        if turn or not free.any():
            centres = _means(smooth, clusters, classes)
        elif steps.centres_from == "kmeans":
            centres = semi_supervised_kmeans(smooth, labels, classes, first_open=first_open, seed=seed).centres
        else:
            centres = ward_centres(smooth, labels, classes, first_open, steps.tree_points, steps.size_power)
        clustering = lloyd(smooth, labels, centres, first_open)
        centres, clusters = clustering.centres, clustering.assignment
        if turn or steps.centres_from != "either" or not free.any() or classes <= max(1, int(labels.max()) + 1):
            continue
        if found := _around_a_dominant_class(points, smooth, labels, clustering, first_open, steps.tree_points):
            (centres, clusters), is_dominated = found, True
    members = spread(points, labels, clusters) if classes == int(labels.max()) + 1 else None
    model = Model(mean, transform, points, centres, steps, members, free if apart else None)
    clusters, confidence = labels.clone(), torch.ones_like(points[:, 0])
    clusters[free], confidence[free] = model.best(points[free], smooth[free], first_open)
    return Refined(model, clusters, confidence)
