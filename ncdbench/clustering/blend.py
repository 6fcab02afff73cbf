"""The `blend` estimator of the class count, for many labels, few or none. docs/class-count.md explains it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ncdbench.clustering.estimation import Estimate, Problem, for_any_pile
from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.merge import merge
from ncdbench.clustering.neighbours import nearest_neighbours, smoothed
from ncdbench.clustering.sampling import MOST_ROWS, spread_sample
from ncdbench.clustering.ward import ward
from ncdbench.clustering.whitening import label_free_space

CUTS = 96
MOST_NEIGHBOURS = 24
SIZE_POWER, SIZE_WEIGHT = 0.1, 2.0  # of the price of large clusters; a power of 1 would give modularity
TOGETHER_POWER = 1.25  # above 1, or a hard pile, in which few neighbours stay together, gets too coarse a cut
TIE = 0.012  # cuts whose quality differs by this much are about as good
DOUBT_WITHOUT_LABELS = 0.4  # as the logarithm of a ratio of counts
DOUBT_WITH_LABELS = 0.18
LEAP = 4  # the factor by which the cost of merging rises at a plain gap
HALF_TRUST = 12  # labelled images with a labelled classmate, at which their pairs have half their say
PAIRS_SAY = 0.7  # at most, against the pile's own structure
EVEN = 0.85  # k clusters of uneven sizes are shared as often as this many times k even ones
PLENTY = 5  # labels in nearly every class, from which on `merge` has a say
ISLAND = 0.9  # the share of a cluster's neighbours that lie inside it, if it is plainly a class


@dataclass(frozen=True)
class Cuts:
    """Some cuts of a Ward tree that was built without labels."""

    counts: np.ndarray
    clusters: list[Tensor]
    neighbours: Tensor
    costs: np.ndarray  # of the merges, the last first

    @classmethod
    def of(cls, features: Tensor, most: int) -> Self:
        points = label_free_space(features)
        tree = ward(smoothed(points, points, 12, 0.1))
        counts = np.unique(np.geomspace(1, max(1, min(2 * most, len(points) // 2)), CUTS).round().astype(int))
        neighbours = nearest_neighbours(points, points, MOST_NEIGHBOURS + 1)[1][:, 1:]
        return cls(counts, [tree.cut(count) for count in counts], neighbours, tree.costs[::-1])

    def near(self, count: float) -> Tensor:
        return self.clusters[int(np.abs(self.counts - count).argmin())]

    def reach(self, count: float) -> int:
        """How many neighbours to consult: more where the classes are large."""
        size = len(self.neighbours) / count
        return min(self.neighbours.shape[1], max(2, round(min(0.4 * size, 2.5 * size**0.3))))


def most_classes(images: int) -> int:
    """The usual upper bound of the search."""
    return min(max(1000, images // 50), 3000)


@for_any_pile
def blend(problem: Problem) -> Estimate:
    known = problem.known
    if len(problem.labels) < 4 or problem.min_k == problem.max_k:
        return Estimate(problem.min_k, {problem.min_k: 0.0}, "quality of the cut", problem.min_k, problem.max_k)
    rows = spread_sample(problem.averaged, problem.labels, MOST_ROWS, problem.seed)
    features, labels = problem.averaged[rows], problem.labels[rows]
    cuts = Cuts.of(features, problem.max_k)
    count, quality = count_without_labels(cuts)
    curve = dict(zip(cuts.counts.tolist(), quality.tolist(), strict=True))

    def estimate(count: float, low: float, high: float) -> Estimate:
        values = count, min(low, count), max(high, count)
        count, low, high = (min(problem.max_k, max(problem.min_k, round(value))) for value in values)
        return Estimate(count, curve, "quality of the cut", low, high)

    if plain := count_at_a_gap(cuts, max(count, known), known):
        return estimate(plain, plain, plain)
    sizes = labels[labels >= 0].bincount(minlength=known)
    paired = int(sizes[sizes > 1].clamp(max=2 * PLENTY).sum())
    trust = paired / (paired + HALF_TRUST) if known > 1 else 0.0
    if trust:
        count *= (count_from_pairs(cuts, labels, count) / count) ** (PAIRS_SAY * trust)
    # `merge` is the most exact where the labels are many and even, and far off elsewhere.
    if trust and is_plenty_and_even(cuts, labels):
        merged = merge(replace(problem, features=problem.features[rows], averaged=features, labels=labels)).classes
        count *= max(merged / count, 1 / 1.5) ** 0.7 if merged < 1.5 * count else 1
        seems_complete = merged <= 1.15 * known and is_covered(cuts.near(count), labels)
    else:
        seems_complete = count < 1.5 * known and is_covered(cuts.near(1.1 * known), labels)
    doubt = math.exp(DOUBT_WITHOUT_LABELS + trust * (DOUBT_WITH_LABELS - DOUBT_WITHOUT_LABELS))
    low, high = count / doubt, count * doubt
    count = known if seems_complete else max(count, known)
    count = max(count, known + unlabelled_islands(cuts, labels, count))
    return estimate(count, low, high)


def count_without_labels(cuts: Cuts) -> tuple[float, np.ndarray]:
    """The cut that keeps most neighbours together with the smallest clusters, and every cut's quality."""
    together = np.array([(own[cuts.neighbours] == own[:, None]).float().mean(0).numpy() for own in cuts.clusters])
    price = np.array([float(((own.bincount() / len(own)) ** (1 + SIZE_POWER)).sum()) for own in cuts.clusters])
    reach = min(7, cuts.reach(1))
    for _ in range(3):
        quality = together[:, :reach].mean(1) ** TOGETHER_POWER - SIZE_WEIGHT * price
        count = math.exp(np.average(np.log(cuts.counts), weights=np.exp((quality - quality.max()) / TIE)))
        reach = cuts.reach(count)
    return count, quality


def count_at_a_gap(cuts: Cuts, near: float, known: int) -> int | None:
    """Where the classes lie plainly apart, the cost of merging leaps at their number."""
    counts = np.arange(max(2, known, round(near / 3)), min(round(2 * near) + 1, len(cuts.costs)))
    width = counts // 20  # among hundreds of classes, the leap takes several merges
    before, after = cuts.costs[counts - 2 - width], cuts.costs[(counts - 1 + width).clip(max=len(cuts.costs) - 1)]
    if not len(leaps := np.flatnonzero(before > LEAP * after + 1e-4)):
        return None
    between = math.sqrt(before[leaps[-1]] * max(after[leaps[-1]], before[leaps[-1]] / LEAP**2))
    return max(known, 1 + int((cuts.costs > between).sum()))


def count_from_pairs(cuts: Cuts, labels: Tensor, near: float) -> float:
    """From how often labelled images share a cluster, in the cuts `near` a first guess.

    Two images of all share one of k clusters once in k. With K classes that is also `same / K + other * (1 - 1 / K)`,
    where the two rates are those of classmates and of others. Each class weighs the same, however many labels it has.
    """
    shown = labels[labels >= 0].unique(return_inverse=True)[1]
    sizes = shown.bincount().double()
    weights = np.exp(-0.5 * (np.log(cuts.counts / near) / DOUBT_WITHOUT_LABELS) ** 2)
    implied = []
    for count, own in zip(cuts.counts.tolist(), cuts.clusters, strict=True):
        table = (shown * count + own[labels >= 0]).bincount(minlength=len(sizes) * count).view(-1, count).double()
        same = ((table * (table - 1)).sum(1) / (sizes * (sizes - 1)))[sizes > 1].mean()
        shares = table / sizes[:, None]
        other = (shares.sum(0).square().sum() - shares.square().sum()) / max(1, len(sizes) * (len(sizes) - 1))
        implied.append(EVEN * count * max(0.5, float(same + other * (count - 1))))
    return math.exp(np.average(np.log(implied), weights=weights))


def is_plenty_and_even(cuts: Cuts, labels: Tensor) -> bool:
    """A class that was labelled as a whole cluster shows by its images' neighbours, which have its label too."""
    shown = labels >= 0
    sizes, agree = labels[shown].bincount(), labels[cuts.neighbours[shown, :5]] == labels[shown, None]
    if sizes.float().quantile(0.25) < PLENTY:
        return False
    shares = cluster_means(agree.float(), labels[shown], len(sizes)).mean(1)
    return bool(shares.max() <= 1.5 * shares.quantile(0.75) + 0.25)


def unlabelled_islands(cuts: Cuts, labels: Tensor, count: float) -> int:
    """Clusters without a label that keep to themselves. Each is a new class, whatever the other evidence says."""
    reach, found = cuts.reach(count), []
    for own in (cuts.near(count), cuts.near(count + 1)):
        sizes = own.bincount()
        consulted = torch.arange(reach) < (sizes[own, None] - 1)  # a small class has few classmates to offer
        inside = ((own[cuts.neighbours[:, :reach]] == own[:, None]) & consulted).sum(1) / consulted.sum(1).clamp(min=1)
        closed = torch.zeros(len(sizes)).index_add_(0, own, inside) >= ISLAND * sizes
        found.append(int((closed & (own[labels >= 0].bincount(minlength=len(sizes)) == 0)).sum()))
    return max(found)


def is_covered(clusters: Tensor, labels: Tensor) -> bool:
    """Whether the pile lies in clusters without a label no more often than a labelled image is alone in its own."""
    with_label = clusters[labels >= 0].bincount(minlength=int(clusters.max()) + 1)[clusters]
    sizes = labels[labels >= 0].bincount()
    has_classmate = (labels >= 0) & (sizes[labels.clamp(min=0)] > 1)
    alone = int((with_label[has_classmate] == 1).sum()) / (int(has_classmate.sum()) + HALF_TRUST)
    return float((with_label[labels < 0] == 0).float().sum()) <= alone * int((labels < 0).sum())
