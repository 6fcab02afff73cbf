"""Strays, near-copies and wrong labels, from the distances between neighbours."""

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.neighbours import quick_neighbours
from ncdbench.losses.basics import unit

NEIGHBOURS = 8
FEWEST = 30  # rows, below which no distance is usual or unusual
NARROWEST = 32  # with fewer channels, strangers lie very close by chance
SAME = 1e-5
COPY = 0.45  # of the usual distance between neighbours
FAR = 4.0  # robust standard deviations above the usual distance
ALONE = 0.4  # the distance to the nearest row, as a share of the mean distance between any two
DOUBT = 0.25  # by which another class's cosine must beat that of the label


def screen(features: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Which unit rows are outliers, and a group number for each row that its near-copies share."""
    count = len(features)
    if count < FEWEST:
        return np.zeros(count, bool), features.unique(dim=0, return_inverse=True)[1].numpy()
    cosines, indices = quick_neighbours(features, features, NEIGHBOURS + 1)
    distances = (1 - cosines).clamp(min=0)
    apart = distances[:, 1][distances[:, 1] > SAME]
    # Half by the row's own surroundings, since some classes are tighter than others.
    around = distances[:, 3:6].mean(1).clamp(max=2 * float(distances[:, 2].median()))  # a rare class has no others
    usual = (around * (apart.median() if len(apart) else 0)).sqrt()
    rows, places = (distances <= (COPY * usual[:, None]).clamp(min=SAME)).nonzero().T
    links = coo_array((np.ones(len(rows)), (rows.numpy(), indices[rows, places].numpy())), (count, count))
    groups = connected_components(links, directed=False)[1]
    if features.shape[1] < NARROWEST:
        groups = features.unique(dim=0, return_inverse=True)[1].numpy()

    is_copy = torch.from_numpy(groups)[indices] == torch.from_numpy(groups)[:, None]
    first = distances.masked_fill(is_copy, torch.inf).amin(1).minimum(distances[:, -1])
    nearest, fifth = _deviations(first, ~is_copy[:, 1]), _deviations(distances[:, 5], ~is_copy[:, 1])
    # A rare class lies far from the rest too, but its images lie close to each other.
    is_alone = first > ALONE * (1 - features.mean(0).square().sum())
    return (is_alone & ((nearest > FAR) | ((fifth > FAR) & (nearest > 1)))).numpy(), groups


def _deviations(values: Tensor, ordinary: Tensor) -> Tensor:
    some = values[ordinary] if ordinary.sum() >= FEWEST else values
    return (values - some.median()) / (1.48 * (some - some.median()).abs().median()).clamp(
        min=0.15 * float(some.median()) + SAME
    )


def doubtful_labels(features: Tensor, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The labelled rows that fit another class far better than their own, the worst first, and those classes."""
    rows = (labels >= 0).nonzero()[:, 0]
    own, known = labels[rows], int(labels.max()) + 1 if len(rows) else 0
    if known < 2:
        return np.zeros(0, int), np.zeros(0, int)
    points, sizes = unit(features[rows] - features.mean(0)), own.bincount()
    means = cluster_means(points, own, known)
    classmates = (points * unit(means[own] * sizes[own, None] - points)).sum(1)
    best, other = (points @ unit(means).T).scatter(1, own[:, None], -1).max(1)
    doubt = (best - classmates) * (sizes[own] > 2)  # of two that differ, either may be wrong
    doubted = doubt.argsort(descending=True)[: int((doubt > DOUBT).sum())]
    return rows[doubted].numpy(), other[doubted].numpy()
