"""Which photos are most worth a label: the most typical of each branch that has none yet."""

import numpy as np
import torch
from torch import Tensor

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.neighbours import smoothed
from ncdbench.clustering.refine import BEST
from ncdbench.clustering.sampling import spread_sample
from ncdbench.clustering.ward import Tree, ward
from ncdbench.clustering.whitening import label_free_space
from ncdbench.losses.basics import unit

MOST_ROWS = 8000


def questions(features: Tensor, done: Tensor, count: int) -> np.ndarray:
    """At most `count` of the unit rows that are not `done`, those of the largest branches first."""
    if count >= (~done).sum():
        return np.flatnonzero(~done.numpy())
    rows = spread_sample(features, done.long() - 1, max(MOST_ROWS, 3 * count))
    points, done = label_free_space(features[rows]), done[rows]
    smooth = smoothed(points, points, BEST.neighbours, BEST.neighbour_temperature)
    tree = ward(smooth, size_power=BEST.size_power)
    branches = tree.cut(_branches_needed(tree, done, count))
    points, sizes = unit(points + smooth), branches.bincount()
    typical = (points * cluster_means(points, branches, len(sizes))[branches]).sum(1)
    order = typical.argsort(descending=True, stable=True)
    medoids = order[np.unique(branches[order].numpy(), return_index=True)[1]]
    open_sizes = sizes * (branches[done].bincount(minlength=len(sizes)) == 0)
    chosen = open_sizes.argsort(descending=True, stable=True)[: min(count, int(torch.count_nonzero(open_sizes)))]
    return rows[medoids[chosen]].numpy()


def _branches_needed(tree: Tree, done: Tensor, count: int) -> int:
    """The fewest branches of which `count` hold no photo that is done."""
    is_open = (~done).tolist()
    open_branches, branches = sum(is_open), len(is_open)
    for kept, absorbed in zip(tree.kept.tolist(), tree.absorbed.tolist(), strict=True):
        open_branches -= is_open[kept] or is_open[absorbed]
        if open_branches < count:
            break
        is_open[kept] &= is_open[absorbed]
        branches -= 1
    return branches
