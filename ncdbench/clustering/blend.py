"""The `blend` estimator of the class count, for many labels, few or none. docs/class-count.md explains it.

Each cut of one tree gets a score, from the neighbours that it keeps together and from the labels.
"""

import numpy as np
import torch
from torch import Tensor

from ncdbench.clustering.branches import ROUNDS, Branches, Graph, branches_of, graph_of
from ncdbench.clustering.bursts import bursts, has_groups, joined, mean_distance, repeats
from ncdbench.clustering.directions import NARROW
from ncdbench.clustering.estimation import Estimate, Problem, for_any_pile
from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.merge import labelled_share
from ncdbench.clustering.neighbours import smoothed
from ncdbench.clustering.sampling import MOST_ROWS, spread_sample
from ncdbench.clustering.whitening import label_free_space
from ncdbench.losses.basics import unit

PRICE = 0.47  # of large clusters
LUMP = 1.5  # in their summed deviations, a normal spread's halves lie 1.3 apart and an even one's 1.7
LABELS_SAY, HALF_SAY = 0.5, 10  # at most, and the labels beyond the first of each class at which they have half of it
DOUBT = 0.15  # of a score, for each share of neighbours that the best cut parts
PLAIN = 0.05  # below that share, the doubt fades faster, so that the count of classes that lie apart is exact
CLOSED = 0.95  # the share of its neighbours that a cluster holds, if it is plainly a class
SPECK, BY_CHANCE = 0.05, 12  # see `distinct_clusters`
SCORE = "quality of the cut"


@for_any_pile
def blend(problem: Problem) -> Estimate:
    def bounded(count: int) -> int:
        return min(problem.max_k, max(problem.min_k, count))

    rows = spread_sample(problem.averaged, problem.labels, MOST_ROWS, problem.seed)
    # A user's pile comes without its repeats, and a second search would only thin its tightest class.
    if (repeated := repeats(bursts(problem.averaged[rows]), problem.labels[rows])).mean() > 0.25:
        rows = rows[~repeated]
    if len(rows) < 4 or problem.min_k == problem.max_k:
        return Estimate(problem.min_k, {problem.min_k: 0.0}, SCORE, problem.min_k, problem.max_k)
    points, labels = label_free_space(problem.averaged[rows]), problem.labels[rows]
    graph = graph_of(points, smoothed(points, points, 12, 0.1), classes=problem.known)
    branches, quality = natural_cuts(graph)
    natural = int(quality.argmax()) + 1
    counts = np.union1d(np.geomspace(1, len(quality), 96).round().astype(int), natural)
    scores, parted = quality[counts - 1], 1 - branches.together[natural - 1]
    doubt = 1e-5 + DOUBT * parted * min(1, parted / PLAIN)
    paired = int((labels >= 0).sum()) - problem.known
    trust = paired / (paired + HALF_SAY)
    if problem.known:
        scores = scores + LABELS_SAY * trust * agreement(branches, labels, counts, natural)
        scores = scores + doubt * fit_of_sizes(points, labels, counts)
    # Until labels tell, lean to the finer side: a user joins two clusters sooner than they sort one apart.
    count = _quantile(counts, scores / doubt, 0.75 - 0.25 * trust)
    count = distinct_clusters(problem.averaged[rows], branches.cut(count))
    # The range is drawn with more doubt, since a user's classes need not be those that the features show.
    low, high = (_quantile(counts, scores / doubt / 2, share) for share in (0.1, 0.9))
    count = bounded(settled(graph, branches, labels, count) if problem.known else count)
    curve = dict(zip(counts.tolist(), scores.tolist(), strict=True))
    grains = (natural, *other_grains(problem.averaged[rows], graph, branches, count))
    other = next((k for k in grains if 1 < k == bounded(k) and max(k / count, count / k) >= 1.5), None)
    return Estimate(count, curve, SCORE, min(count, bounded(low)), max(count, bounded(high)), other)


def natural_cuts(graph: Graph) -> tuple[Branches, np.ndarray]:
    """The tree, and the quality of 1, 2, ... clusters."""
    clusters = None
    for _ in range(ROUNDS):
        branches = branches_of(graph, clusters)
        for price in PRICE * 0.7 ** np.arange(12):
            clusters = branches.cut(int(branches.quality(price).argmax()) + 1)
            if not parts_a_lump(graph.points, clusters):
                break
    return branches, branches.quality(price)


def parts_a_lump(points: Tensor, clusters: Tensor) -> bool:
    """Whether two clusters have no gap between them. In few dimensions, such a cut parts few neighbours."""
    count = int(clusters.max()) + 1
    centres = cluster_means(points, clusters, count)
    along, scatter = points @ centres.T, (points - centres[clusters]).T.cov()
    lead = along.gather(1, clusters[:, None]) - along
    means = cluster_means(lead, clusters, count)
    deviations = cluster_means((lead - means[clusters]).square(), clusters, count).sqrt()
    # The fewer dimensions the clusters fill, the more a cut follows the gaps that chance has left.
    gap = LUMP + 2 * scatter.square().sum() / scatter.trace().square()
    return float((means + means.T < gap * (deviations + deviations.T)).any(1).float().mean()) > 0.1


def distinct_clusters(features: Tensor, clusters: Tensor) -> int:
    """How many there are. Whitening can part a small, tight class, whose parts are then one speck in the pile."""
    sizes = clusters.bincount()
    centres = cluster_means(features, clusters, len(sizes))
    squares = clusters.bincount((features - centres[clusters]).square().sum(1))
    within = 2 * (squares[:, None] + squares) / (sizes[:, None] + sizes - 2).clamp(min=1)
    apart = torch.cdist(centres, centres).square()
    is_speck = apart + within < SPECK * 2 * mean_distance(features)
    is_chance = apart < within * BY_CHANCE / sizes[:, None].minimum(sizes)
    return int(joined(len(sizes), (is_speck & is_chance).nonzero().T.numpy()).max()) + 1


def agreement(branches: Branches, labels: Tensor, counts: np.ndarray, natural: int) -> np.ndarray:
    """By how much each cut matches the known classes better than the `natural` one. Each class weighs the same."""
    shown, sizes = labels >= 0, labels[labels >= 0].bincount()

    def matches(count: int) -> Tensor:
        clusters = branches.cut(count)[shown]
        pairs, common = (labels[shown] * count + clusters).unique(return_counts=True)
        overlap = common / sizes[pairs // count].maximum(clusters.bincount()[pairs % count])
        return torch.zeros(len(sizes)).scatter_reduce(0, pairs // count, overlap, "amax")

    gains = torch.stack([matches(count) for count in counts.tolist()]) - matches(natural)
    # The class that gains most is left out: one class of two kinds says nothing of the grain of the others.
    return ((gains.sum(1) - gains.amax(1).relu()) / len(sizes)).numpy()


def fit_of_sizes(points: Tensor, labels: Tensor, counts: np.ndarray) -> np.ndarray:
    """The log-likelihood of each count, if novel classes are as large as known ones.

    It says little where labels are few or uneven. Its tails are heavy, since labels need not be drawn at random.
    """
    sizes, share = labels[labels >= 0].bincount().numpy(), labelled_share(points, labels)
    implied = len(labels) * share / sizes.mean()
    variance = 0.08**2 + sizes.var() / sizes.mean() ** 2 / len(sizes) + (1 - share) / (share * sizes.sum())
    return -2 * np.log1p(np.log(counts / implied) ** 2 / (4 * variance))


def settled(graph: Graph, branches: Branches, labels: Tensor, count: int) -> int:
    """Nothing is new where labels reach the whole pile.

    A closed cluster without a label always is, and one with the labels of another closed cluster never is.
    """
    shown, known = labels >= 0, int(labels.max()) + 1
    clusters = branches.cut(max(count, known))
    table = (clusters * known + labels)[shown].bincount(minlength=(int(clusters.max()) + 1) * known).view(-1, known)
    # Among many labels, some stray into a novel cluster. They are thin there, and it is the home of no class.
    homes, density = table.argmax(0), table.sum(1) / clusters.bincount()
    table[(density < density[homes].median() / 3).index_fill(0, homes, False)] = 0
    inside = (graph.weights(clusters) * (clusters[graph.neighbours] == clusters[:, None])).sum(1, keepdim=True)
    marks, is_closed = table.sum(1), cluster_means(inside, clusters, len(table))[:, 0] >= CLOSED
    owners = table.argmax(1)[is_closed & (table.amax(1) > 1)]
    count, islands = count - len(owners) + len(owners.unique()), int((is_closed & (marks == 0)).sum())
    # How often a labelled row is the only one in its cluster is how often a row of a known class would find none.
    paired = clusters[shown][labels[shown].bincount()[labels[shown]] > 1]
    is_covered = (marks[clusters[~shown]] == 0).float().mean() <= (marks[paired] == 1).sum() / (len(paired) + HALF_SAY)
    return max(known if is_covered and count < 1.5 * known else count, known + islands)


def other_grains(features: Tensor, graph: Graph, branches: Branches, count: int) -> list[int]:
    """A finer cut whose clusters are still closed, and the families that the clusters form, if there are such."""
    finer, clusters, found = int(branches.quality(3 * PRICE).argmax()) + 1, branches.cut(count), []
    if finer > count and branches.together[finer - 1] >= CLOSED and not parts_a_lump(graph.points, branches.cut(finer)):
        found.append(finer)
    centres = unit(cluster_means(features, clusters, int(clusters.max()) + 1))
    if len(centres) >= 4 and features.shape[1] > NARROW + 1 and has_groups(centres):
        centres = unit(centres - centres.mean(0))
        found.append(int(natural_cuts(graph_of(centres, centres, classes=len(centres) // 4))[1].argmax()) + 1)
    return found


def _quantile(counts: np.ndarray, scores: np.ndarray, share: float) -> int:
    chances = np.exp(scores - scores.max()) * np.gradient(np.log(counts))
    return int(counts[np.searchsorted(chances.cumsum(), share * chances.sum())])
