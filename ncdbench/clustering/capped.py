"""Semi-supervised k-means that first holds the clusters to equal sizes (SelEx, Rastegar et al. 2024)."""

import math

import torch
from torch import Tensor

from ncdbench.clustering.kmeans import Clustering, cluster_means, greedy_trials, lloyd, plus_plus

ITERATIONS = 10


def capped_kmeans(
    points: Tensor,
    labels: Tensor,
    clusters: int,
    *,
    first_open: int = 0,
    capped: bool = True,
    greedy: bool = False,
    seed: int = 0,
) -> Clustering:
    """One start. While the cap holds, only the novel centres move."""
    free, known = labels < 0, int(labels.max()) + 1
    fixed = cluster_means(points[~free], labels[~free], known)
    generator, trials = torch.Generator().manual_seed(seed), greedy_trials(clusters) if greedy else 1
    opened = plus_plus(points[free], fixed[first_open:], clusters - first_open, generator, trials)
    centres = torch.cat([fixed[:first_open], opened])
    room = (math.ceil(len(points) / clusters) - labels[~free].bincount(minlength=clusters)).clamp(min=0)
    for passes in range(ITERATIONS):
        distances = torch.cdist(points[free], centres[first_open:])
        joined = first_open + balanced(distances, room[first_open:], passes if capped else 0)
        is_moved = (joined.bincount(minlength=clusters) > 0) & (torch.arange(clusters, device=room.device) >= known)
        centres = torch.where(is_moved[:, None], cluster_means(points[free], joined, clusters), centres)
    return lloyd(points, labels, centres, first_open, ITERATIONS)


def balanced(distances: Tensor, room: Tensor, passes: int) -> Tensor:
    """Each row's cluster. In a pass, one with too many keeps its nearest, and the rest go to clusters with room."""
    joined = distances.argmin(1)
    for _ in range(passes):
        order = distances.gather(1, joined[:, None])[:, 0].argsort(stable=True)
        order = order[joined[order].argsort(stable=True)]
        sizes = joined.bincount(minlength=len(room))
        ranks = torch.arange(len(order), device=order.device) - (sizes.cumsum(0) - sizes)[joined[order]]
        leaving = order[ranks >= room[joined[order]]]
        if not len(leaving) or (sizes >= room).all():
            break
        joined[leaving] = distances[leaving].masked_fill(sizes >= room, torch.inf).argmin(1)
    return joined
