"""A tree over the graph of nearest neighbours. Unlike Ward's, it leaves a large class whole and a rare one apart."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.neighbours import nearest_neighbours
from ncdbench.clustering.ward import Tree, ward
from ncdbench.losses.basics import unit

NEIGHBOURS = 48
REACH, GROWTH = 0.173, 0.65  # a neighbour's weight falls by e over REACH * size ** GROWTH ranks
FEW_ROWS = 25  # in a pile so small, a row looks past its nearest neighbour, or one chance gap would make a class
FIRST_SIZE = 500  # of a cluster, until a cut tells better. From a small start, a large class would stay in parts
# A tiny class's lists fill up with strangers. Past this much less cosine than the nearest has, they soon weigh nothing.
STRANGER, FADING = 0.3, 0.05
PIECES = 300
ROUNDS = 3  # each one's cut tells the next how far rows look
LARGER = 0.1  # the power of the larger cluster's size that holds a join back, lest one cluster gather all the others


@dataclass(frozen=True)
class Graph:
    """Unit points with their nearest neighbours, in pieces so small that each lies within one class."""

    points: Tensor
    neighbours: Tensor
    closeness: Tensor  # the logarithm of a weight
    pieces: Tensor

    def weights(self, clusters: Tensor | None = None) -> Tensor:
        """Each row's sum to 1. A row of a large cluster looks farther, or more photos would show ever finer parts."""
        sizes = torch.tensor([min(FIRST_SIZE, len(self.points))]) if clusters is None else clusters.bincount()[clusters]
        ranks = torch.arange(self.neighbours.shape[1])
        reach = (REACH * sizes[:, None] ** GROWTH).clamp(min=FEW_ROWS / len(self.points))
        return (self.closeness - ranks / reach).softmax(1)


def graph_of(points: Tensor, smooth: Tensor, labels: Tensor | None = None, classes: int = 1) -> Graph:
    """With `labels`, the first pieces are the known classes. There are enough pieces for that many `classes`."""
    points, smooth = points.cpu(), smooth.cpu()
    cosines, neighbours = (part[:, 1:] for part in nearest_neighbours(points, points, NEIGHBOURS + 1))
    pieces = torch.full((len(points),), -1) if labels is None else labels.cpu().clone()
    free = int((pieces < 0).sum())
    count = max(min(-(-free // 3), max(PIECES, free // 12)), 2 * classes)
    pieces[pieces < 0] = ward(smooth[pieces < 0], size_power=0.5).cut(count) + pieces.max() + 1
    return Graph(points, neighbours, (cosines - cosines[:, :1] + STRANGER).clamp(max=0) / FADING, pieces)


@dataclass(frozen=True)
class Branches:
    pieces: Tensor
    tree: Tree
    together: np.ndarray  # the share of the neighbours' weight inside clusters, for 1, 2, ... of them
    crowding: np.ndarray  # the chance that any two rows share a cluster, likewise

    def cut(self, clusters: int) -> Tensor:
        return self.tree.cut(clusters)[self.pieces]

    def quality(self, price: float) -> np.ndarray:
        """As modularity, but for the root, without which a pile of many classes is cut too coarsely."""
        return self.together - price * np.sqrt(self.crowding)


def branches_of(graph: Graph, clusters: Tensor | None = None, apart: int = 0, closed: int = 0) -> Branches:
    """Joins first the two of which the smaller has most of its neighbours in the other.

    `clusters` is an earlier sorting, for their sizes. The first `apart` pieces never join each other, and the first
    `closed` join nothing.
    """
    pieces, count = graph.pieces, int(graph.pieces.max()) + 1
    pairs = (pieces[:, None] * count + pieces[graph.neighbours]).flatten()
    links = pairs.bincount(graph.weights(clusters).flatten().double(), count**2).view(count, count).numpy()
    links = (links + links.T) / (2 * len(pieces))
    shares = links.sum(1)
    sums = (cluster_means(graph.points, pieces, count) * pieces.bincount()[:, None]).numpy()
    directions = unit(torch.from_numpy(sums)).numpy()
    is_open = np.arange(count) >= closed

    def pulls(one: int) -> np.ndarray:
        pull = links[one] / np.minimum(shares, shares[one]) / np.maximum(shares, shares[one]) ** LARGER
        pull += 1e-3 * (directions @ directions[one])  # decides among those that share no neighbours
        pull[~(is_open & is_open[one])] = pull[one] = pull[: apart * (one < apart)] = -np.inf
        return pull

    table = np.stack([pulls(one) for one in range(count)])
    best, merges = table.max(1), []
    together, crowding = [links.trace()], [shares @ shares]
    while (pull := best.max()) > -np.inf:
        kept, absorbed = sorted((one := int(best.argmax()), int(table[one].argmax())))
        merges.append((kept, absorbed, -pull))
        together.append(together[-1] + 2 * links[kept, absorbed])
        crowding.append(crowding[-1] + 2 * shares[kept] * shares[absorbed])
        for values in links, shares, sums:
            values[kept] += values[absorbed]
        links[:, kept], is_open[absorbed] = links[kept], False
        directions[kept] = sums[kept] / max(1e-12, np.linalg.norm(sums[kept]))
        stale = is_open & (np.maximum(table[kept], table[absorbed]) == best)
        table[absorbed] = table[:, absorbed] = best[absorbed] = -np.inf
        table[kept] = table[:, kept] = pulls(kept)
        best = np.maximum(best, table[kept])
        stale[kept] = True
        best[stale] = table[stale].max(1)
    steps = np.array(merges).reshape(-1, 3).T
    tree = Tree(count, steps[0].astype(int), steps[1].astype(int), steps[2])
    return Branches(pieces, tree, np.array(together[::-1]), np.array(crowding[::-1]))


def graph_clusters(points: Tensor, smooth: Tensor, labels: Tensor, classes: int, first_open: int, most: int) -> Tensor:
    """From a tree in which each labelled class starts as one cluster, and those before `first_open` take no row.

    The tree sees about `most` unlabelled rows at most, evenly spaced. The others get -1.
    """
    free = int((labels < 0).sum())
    rows = (labels >= 0) | ((labels < 0).cumsum(0) % max(1, min(-(-free // most), free // classes)) == 0)
    graph, clusters = graph_of(points[rows], smooth[rows], labels[rows], classes), None
    for _ in range(ROUNDS):
        clusters = branches_of(graph, clusters, int(labels.max()) + 1, first_open).cut(classes)
    assert clusters is not None
    return labels.masked_scatter(rows, clusters.to(labels.device))
