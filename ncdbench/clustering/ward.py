"""Ward's hierarchical clustering without a matrix of all distances.

Two clusters that are each other's cheapest merge are merged in the exact tree too, so each round merges all such
pairs, and only clusters whose cheapest partner changed are searched again.
The centres and the search stay on the points' device, and the host keeps the lists of clusters.
"""

from dataclasses import dataclass

import numpy as np
import scipy
import torch
from torch import Tensor

from ncdbench.clustering.kmeans import cluster_means, cluster_sizes
from ncdbench.products import dot_products

BLOCK_ENTRIES = 2**21  # what a processor's cache holds
DEVICE_ENTRIES = 2**25  # enough to keep a GPU busy


@dataclass(frozen=True)
class Tree:
    """Merges by rising cost. A cluster is named by its lowest point, which `kept` is after the merge."""

    points: int
    kept: np.ndarray
    absorbed: np.ndarray
    costs: np.ndarray  # the rise in the sum of squared distances to the centres

    def cut(self, clusters: int) -> Tensor:
        """Each point's cluster, numbered in the order of their lowest points."""
        merges = min(len(self.kept), max(0, self.points - clusters))
        links = scipy.sparse.coo_array(
            (np.ones(merges), (self.kept[:merges], self.absorbed[:merges])), (self.points,) * 2
        )
        return torch.from_numpy(scipy.sparse.csgraph.connected_components(links, directed=False)[1]).long()


def ward(points: Tensor, sizes: Tensor | None = None, apart: int = 0, size_power: float = 1.0) -> Tree:
    """`sizes` says how many images each point stands for. The first `apart` points never merge with each other.

    Ward's own `size_power`, 1, would rather join two rare classes than the halves of a common one. Less is kinder.
    """
    centres = points.clone()
    sizes = torch.ones(len(points)) if sizes is None else sizes.cpu().float().clone()
    alive = stale = torch.arange(len(points))
    partner, cost = alive.clone(), torch.zeros(len(points))
    merges = [(alive[:0], alive[:0], cost[:0])]
    while len(alive) > max(1, apart):
        cost[stale], partner[stale] = _cheapest(centres, sizes**size_power, stale, alive, apart)
        kept = alive[(partner[partner[alive]] == alive) & (alive < partner[alive])]
        absorbed, paid = partner[kept], cost[kept]
        if not len(kept):  # ties, or rounding, can leave no pair mutual
            best = alive[cost[alive].argmin()][None]
            kept, absorbed, paid = best.minimum(partner[best]), best.maximum(partner[best]), cost[best]
        merges.append((kept, absorbed, paid))
        joint = sizes[kept] + sizes[absorbed]
        shares = (sizes[absorbed] / joint).to(centres.device)
        centres[kept] = torch.lerp(centres[kept], centres[absorbed], shares[:, None])
        sizes[kept] = joint
        alive = alive[~torch.isin(alive, absorbed)]
        stale = alive[torch.isin(partner[alive], torch.cat([kept, absorbed])) | torch.isin(alive, kept)]
    kept, absorbed, paid = (torch.cat(parts) for parts in zip(*merges, strict=True))
    order = paid.argsort(stable=True)
    return Tree(len(points), kept[order].numpy(), absorbed[order].numpy(), paid[order].numpy())


def _cheapest(centres: Tensor, sizes: Tensor, asking: Tensor, alive: Tensor, apart: int) -> tuple[Tensor, Tensor]:
    device = centres.device
    others, inverse = centres[alive], (1 / sizes[alive]).to(device)
    lengths = others.square().sum(1)
    # Made beforehand: small results between the large blocks would keep those from being freed.
    least, partners = torch.empty(len(asking), device=device), torch.empty_like(asking, device=device)
    size = max(64, (BLOCK_ENTRIES if device.type == "cpu" else DEVICE_ENTRIES) // len(alive))
    buffer = others.new_empty(min(size, len(asking)), len(alive))
    for block, places in enumerate(torch.searchsorted(alive, asking).to(device).split(size)):
        costs = dot_products(-2 * others[places], others, buffer[: len(places)]).add_(lengths)
        costs.add_(lengths[places, None]).div_(inverse[places, None] + inverse)
        costs.scatter_(1, places[:, None], torch.inf)
        costs[:, :apart].masked_fill_(places[:, None] < apart, torch.inf)
        least[block * size : (block + 1) * size], partners[block * size : (block + 1) * size] = costs.min(1)
    return least.clamp(min=0).cpu(), alive[partners.cpu()]


def ward_centres(
    points: Tensor, labels: Tensor, clusters: int, first_open: int, most_points: int, size_power: float = 1.0
) -> Tensor:
    """Centres from a tree in which each labelled class starts as one cluster and never joins another.

    Unlike k-means++, this needs no luck to find a small class. Classes before `first_open` take no free points.
    The tree sees at most `most_points` of those, evenly spaced.
    """
    shown, known = labels >= 0, int(labels.max()) + 1
    means, free = cluster_means(points[shown], labels[shown], known), points[~shown]
    stride = max(1, min(-(-len(free) // most_points), len(free) // clusters))
    free = free[::stride]
    sizes = torch.cat([cluster_sizes(labels[shown], known)[first_open:] / stride, torch.ones_like(free[:, 0])])
    leaves = torch.cat([means[first_open:], free])
    joined = ward(leaves, sizes, known - first_open, size_power).cut(clusters - first_open).to(points.device)
    sums = cluster_means(leaves * sizes[:, None], joined, clusters - first_open)
    return torch.cat([means[:first_open], sums / cluster_means(sizes[:, None], joined, len(sums))])
