"""From features and some labels to clusters in one call, whatever the size of the pile."""

from collections.abc import Callable

import torch
from torch import Tensor

from ncdbench.clustering.blend import blend, most_classes
from ncdbench.clustering.estimation import Problem
from ncdbench.clustering.refine import BEST, MANY, Refined, Steps, refine
from ncdbench.clustering.sampling import MOST_ROWS, spread_sample


def sort_features(
    features: Tensor,
    labels: Tensor,
    classes: int | None = None,
    steps: Steps = BEST,
    *,
    aside: Tensor | None = None,
    counted_on: Tensor | None = None,
    most_rows: int = MOST_ROWS,
    first_open: int = 0,
    seed: int = 0,
    report: Callable[[str], None] = lambda step: None,
) -> Refined:
    """`refine` on a sample of at most `most_rows`, without the rows of `aside`; the others are placed afterwards.

    Without `classes` their number is estimated, on the features `counted_on` if those are given.
    """
    rows = spread_sample(features, labels, most_rows, seed, aside)
    known, pile = int(labels.max()) + 1, int((labels[rows] < 0).sum())
    if classes is None:
        report("Counting the classes")
        own = (features if counted_on is None else counted_on)[rows]
        most = max(1, min(max(most_classes(len(labels)), 2 * known), known + pile))
        problem = Problem(own, own, labels[rows], "gcd", max(1, known), most, seed, sampled=len(rows) < len(labels))
        classes = blend(problem).classes
    report("Sorting")
    classes = min(max(classes, known, first_open + 1), known + pile)
    found = refine(features[rows], labels[rows], classes, steps, first_open=first_open, seed=seed)
    clusters, confidence = labels.clone(), torch.ones(len(labels))
    clusters[rows], confidence[rows] = found.clusters, found.confidence
    for rest in (clusters < 0).nonzero()[:, 0].split(MANY):
        if len(rest):
            clusters[rest], confidence[rest] = found.model.predict(features[rest], first_open)
    return Refined(found.model, clusters, confidence)
