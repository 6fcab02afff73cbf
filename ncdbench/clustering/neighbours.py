"""Nearest neighbours by cosine, in blocks, so that memory grows with the number of points and not its square."""

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK_ENTRIES = 2**24


def nearest_neighbours(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For unit vectors, each query's largest cosines and their points, best first. A point finds itself too."""
    rows = max(1, BLOCK_ENTRIES // len(points))
    count = min(count, len(points))
    cosines = queries.new_empty(len(queries), count)
    indices = torch.empty_like(cosines, dtype=torch.long)
    products = queries.new_empty(min(rows, len(queries)), len(points))
    for start in range(0, len(queries), rows):
        block = queries[start : start + rows]
        found = torch.mm(block, points.T, out=products[: len(block)]).topk(count)
        cosines[start : start + rows], indices[start : start + rows] = found
    return cosines, indices


def smoothed(queries: Tensor, points: Tensor, count: int, temperature: float) -> Tensor:
    """Each unit query averaged with its neighbours among `points`.

    A neighbour's weight falls with how much farther it is than the nearest one, so an image of a rare class
    takes little from the strangers that fill up its `count`.
    """
    if not count or len(points) < 2:
        return queries
    cosines, indices = nearest_neighbours(queries, points, count + 1)
    cosines[:, 0].masked_fill_(cosines[:, 0] > 1 - 1e-5, -torch.inf)  # the query itself
    weights = ((cosines - cosines.amax(1, keepdim=True)) / temperature).exp()
    return F.normalize(queries + F.embedding_bag(indices, points, per_sample_weights=weights, mode="sum"))
