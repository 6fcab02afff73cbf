"""A sample of a large pile in which rare classes survive."""

import torch
from torch import Tensor

from ncdbench.clustering.kmeans import nearest

MOST_ROWS = 25_000  # that exact neighbours and a tree handle in a minute or two
ROUNDS = 8
ROWS_OF_A_CELL = 10
FARTHEST = 0.1  # the share of rows from which the second round takes its centres; later rounds take less


def spread_sample(features: Tensor, labels: Tensor, size: int, seed: int = 0, aside: Tensor | None = None) -> Tensor:
    """About `size` rows, in their order, or all but those of `aside`. Every known class keeps labelled rows.

    The pile is cut into cells, each round adding centres where rows lie far from all earlier ones, and the cells
    with the fewest rows in the sample are filled up. A class of 50 among a million thus has a cell, and some rows.
    Cells alone would give mostly the fringes of the large classes, which then count as classes of their own.
    """
    usable = torch.ones(len(labels), dtype=torch.bool) if aside is None or aside.all() else ~aside
    if usable.sum() <= size:
        return usable.nonzero()[:, 0]
    generator = torch.Generator().manual_seed(seed)
    cells, distance = torch.zeros(len(features), dtype=torch.long), torch.rand(len(features), generator=generator) + 9
    each = max(1, size // (ROWS_OF_A_CELL * ROUNDS))
    for turn in range(ROUNDS):
        far = (distance * usable).topk(max(each, int(len(features) * FARTHEST / 1.6 ** (turn - 1)))).indices
        centres = far[torch.randperm(len(far), generator=generator)[:each]]
        to_new, new = (part.cpu() for part in nearest(features, features[centres]))
        cells, distance = torch.where(to_new < distance, new + turn * each, cells), distance.minimum(to_new)
    # Half is taken at random.
    taken = ranks_within(usable.long(), generator).where(usable, size) < size // 2
    # So are labelled rows, a class at a time, up to a quarter of the sample.
    shown = (labels >= 0).cpu().nonzero()[:, 0]
    by_class = ranks_within(labels.cpu()[shown], generator)
    taken[shown[by_class.argsort()[: max(size // 4, int(labels.max()) + 1)]]] = True
    ranks = ranks_within(cells.where(usable & ~taken, -1), generator)
    ranks += cells[taken].bincount(minlength=ROUNDS * each)[cells]
    ranks = ranks.where(usable, 2 * len(cells)).where(~taken, -1)
    return ranks.argsort(stable=True)[: max(size, int(taken.sum()))].sort().values


def ranks_within(groups: Tensor, generator: torch.Generator) -> Tensor:
    """Numbers each group's rows from 0, in a random order."""
    shuffled = torch.randperm(len(groups), generator=generator)
    order = shuffled[groups[shuffled].argsort(stable=True)]
    ranks = torch.empty_like(groups)
    ranks[order] = torch.arange(len(groups)) - torch.searchsorted(groups[order], groups[order])
    return ranks
