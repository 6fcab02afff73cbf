"""Nearest neighbours by cosine, in blocks, so that memory grows with the number of points and not its square."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ncdbench.products import dot_products

BLOCK_ENTRIES = 2**24
MOST_EXACT = 2 * 10**9  # pairs: about half a minute of one core
PROBED = 6  # cells of the index that a query looks into
SAMPLED, ROUNDS = 48, 8  # points a cell, and rounds of k-means, that place the cells


def nearest_neighbours(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For unit vectors, each query's largest cosines and their points, best first. A point finds itself too."""
    rows = max(1, BLOCK_ENTRIES // len(points))
    count = min(count, len(points))
    cosines = queries.new_empty(len(queries), count)
    indices = torch.empty_like(cosines, dtype=torch.long)
    products = queries.new_empty(min(rows, len(queries)), len(points))
    for start in range(0, len(queries), rows):
        block = queries[start : start + rows]
        found = dot_products(block, points, products[: len(block)]).topk(count)
        cosines[start : start + rows], indices[start : start + rows] = found
    return cosines, indices


def quick_neighbours(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `nearest_neighbours`, but from an approximate index where a CPU would be slow."""
    if len(queries) * len(points) <= MOST_EXACT or points.device.type != "cpu":
        return nearest_neighbours(queries, points, count)
    return indexed_neighbours(queries, points, min(count, len(points)))


def indexed_neighbours(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """An inverted file: the points lie in the cells of a k-means, and a query looks into its nearest cells only.

    It is written in torch since a library would bring a second OpenMP runtime, which crashes on macOS.
    """
    centres = _cell_centres(points)
    cells = nearest_neighbours(points, centres, PROBED)[1]
    probed = cells if queries is points else nearest_neighbours(queries, centres, PROBED)[1]
    cosines = queries.new_full((len(queries), count), -torch.inf)
    indices = torch.zeros_like(cosines, dtype=torch.long)
    for members, rows in zip(_rows_in(cells[:, :1], len(centres)), _rows_in(probed, len(centres)), strict=True):
        if len(members) and len(rows):
            found, places = nearest_neighbours(queries[rows], points[members], count)
            cosines[rows], best = torch.cat([cosines[rows], found], 1).topk(count)
            indices[rows] = torch.cat([indices[rows], members[places]], 1).gather(1, best)
    short = cosines[:, -1].isinf()  # their cells held too few
    cosines[short], indices[short] = nearest_neighbours(queries[short], points, count)
    return cosines, indices


def _cell_centres(points: Tensor) -> Tensor:
    count = round(2 * len(points) ** 0.5)
    sample = points[torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[: SAMPLED * count]]
    centres = sample[:count]
    for _ in range(ROUNDS):
        cells = nearest_neighbours(sample, centres, 1)[1][:, 0]
        centres = F.normalize((1e-3 * centres).index_add_(0, cells, sample))  # an empty cell keeps its place
    return centres


def _rows_in(cells: Tensor, count: int) -> tuple[Tensor, ...]:
    """For each of `count` cells, the rows of `cells` that name it."""
    rows = cells.flatten().argsort(stable=True) // cells.shape[1]
    return rows.split(cells.flatten().bincount(minlength=count).tolist())


def smoothed(queries: Tensor, points: Tensor, count: int, temperature: float, *, exact: bool = True) -> Tensor:
    """Each unit query averaged with its neighbours among `points`.

    A neighbour's weight falls with how much farther it is than the nearest one, so an image of a rare class
    takes little from the strangers that fill up its `count`.
    """
    if not count or len(points) < 2:
        return queries
    cosines, indices = (nearest_neighbours if exact else quick_neighbours)(queries, points, count + 1)
    cosines[:, 0].masked_fill_(cosines[:, 0] > 1 - 1e-5, -torch.inf)  # the query itself
    weights = ((cosines - cosines.amax(1, keepdim=True)) / temperature).exp()
    return F.normalize(queries + F.embedding_bag(indices, points, per_sample_weights=weights, mode="sum"))
