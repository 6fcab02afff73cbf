"""Whether photos look like those that a run was made from."""

import torch
from torch import Tensor

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.neighbours import quick_neighbours
from ncdbench.clustering.sampling import spread_sample
from ncdbench.clustering.whitening import whitening, within_class_differences
from ncdbench.losses.basics import unit

FOLDS = 5
FALSE_ALARMS = 0.1  # the share of the run's own photos that would be unfamiliar if they came new
FEWEST = 20
MOST_ROWS = 10_000
APART = 0.6  # of the usual squared distance between a cluster and its nearest


def unfamiliar(seen: Tensor, clusters: Tensor, queries: Tensor) -> Tensor:
    """Which queries lie farther from the `seen` rows than nearly all of those lie from each other."""
    if len(seen) < FEWEST:
        return torch.zeros(len(queries), dtype=torch.bool)
    rows = spread_sample(seen, torch.full_like(clusters, -1), MOST_ROWS)
    seen, clusters, fold = seen[rows], clusters[rows], torch.arange(len(rows)) % FOLDS
    # Held out, since whitening draws the rows that it was fitted on together.
    usual = torch.cat([_closeness(seen[fold != i], clusters[fold != i], seen[fold == i]) for i in range(FOLDS)])
    return _closeness(seen, clusters, queries) < usual.quantile(FALSE_ALARMS)


def _closeness(seen: Tensor, clusters: Tensor, queries: Tensor) -> Tensor:
    """To the three nearest rows, less half of how close those are to theirs: some classes are looser than others."""
    transform = whitening(within_class_differences(seen, clusters), 0.5)
    points, queries = (unit((rows - seen.mean(0)) @ transform) for rows in (seen, queries))
    own = quick_neighbours(points, points, 4)[0][:, 1:].mean(1)
    cosines, indices = quick_neighbours(queries, points, 5)
    return cosines[:, :3].mean(1) - own[indices].mean(1) / 2


def drifted_classes(features: Tensor, labels: Tensor, clusters: Tensor) -> list[int]:
    """The known classes whose unlabelled rows lie about as far from their labelled ones as another class would."""
    points = unit(features - features.mean(0))
    centres = cluster_means(points, clusters, int(clusters.max()) + 1)[clusters.unique()]
    if len(centres) < 2:
        return []
    usual = torch.cdist(centres, centres).square().fill_diagonal_(torch.inf).amin(1).median()
    drifted = []
    for known in range(int(labels.max()) + 1):
        shown, pile = points[labels == known], points[(clusters == known) & (labels < 0)]
        if len(shown) >= 2 and len(pile) >= 5:
            # Two means of few rows differ by chance, and by this much.
            chance = shown.var(0).sum() / len(shown) + pile.var(0).sum() / len(pile)
            if (shown.mean(0) - pile.mean(0)).square().sum() - 1.5 * chance > APART * usual:
                drifted.append(known)
    return drifted
