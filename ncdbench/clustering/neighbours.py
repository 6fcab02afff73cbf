"""Nearest neighbours by cosine, in blocks, so that memory grows with the number of points and not its square."""

import torch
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
