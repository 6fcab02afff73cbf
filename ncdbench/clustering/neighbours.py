"""Nearest neighbours by cosine, in blocks, so that memory grows with the number of points and not its square."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK_ENTRIES = 2**24
MOST_EXACT = 2 * 10**9  # pairs: about half a minute of one core
PROBED = 6  # cells of the index that a query looks into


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


def quick_neighbours(queries: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `nearest_neighbours`, but from an approximate index where a CPU would be slow."""
    if len(queries) * len(points) <= MOST_EXACT or points.device.type != "cpu":
        return nearest_neighbours(queries, points, count)
    import faiss  # here, since few runs need it

    width, cells = points.shape[1], round(2 * len(points) ** 0.5)
    index: Any = faiss.index_factory(width, f"IVF{cells},SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 8, 48, 1
    index.train(points.numpy())
    index.add(points.numpy())
    index.nprobe = PROBED
    cosines, indices = torch.empty(len(queries), count), torch.empty(len(queries), count, dtype=torch.long)
    to_cells, probed = index.quantizer.search(queries.numpy(), PROBED)
    # Queries of one cell go together, which keeps the cells that they read in the processor's cache.
    for rows in torch.from_numpy(probed[:, 0]).argsort().split(2**14):
        places = rows.numpy()
        found = index.search_preassigned(queries[rows].numpy(), count, probed[places], to_cells[places])
        cosines[rows], indices[rows] = map(torch.from_numpy, found)
    return cosines.clamp(min=-1), indices.clamp(min=0)  # small cells may hold too few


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
