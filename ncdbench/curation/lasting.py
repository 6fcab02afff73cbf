"""Names that last: a cluster takes the name that its members had before."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from ncdbench.data.table import some

UNNAMED = re.compile(r"novel-\d+")
LEAST_SHARED = 0.3  # of the smaller of two clusters, for one to continue the other


def free_names(taken: Sequence[str]) -> Iterator[str]:
    """Numbers above all that were used, so that an old name never means a new thing."""
    numbers = [int(name[6:]) for name in taken if UNNAMED.fullmatch(name.casefold())]
    return (f"novel-{number:03d}" for number in count(max(numbers, default=-1) + 1))


def lasting_names(
    known: Sequence[str], classes: int, clusters: np.ndarray, before: np.ndarray
) -> tuple[list[str], list[str]]:
    """The clusters' names, and sentences on what has changed. `before` is each photo's earlier name, or empty."""
    seen = before != ""
    codes, old = pd.factorize(before[seen], sort=True)
    shared = np.zeros((len(old), classes), int)
    np.add.at(shared, (codes, clusters[seen]), 1)
    old_sizes, new_sizes = shared.sum(1), shared.sum(0)
    taken = {name.casefold() for name in known}
    is_free = np.array([bool(UNNAMED.fullmatch(name)) and name not in taken for name in old], bool)
    eligible = shared * is_free[:, None] * (shared >= LEAST_SHARED * np.minimum.outer(old_sizes, new_sizes))
    eligible[:, : len(known)] = 0
    inherited = {
        int(new): str(old[was])
        for was, new in zip(*linear_sum_assignment(eligible, maximize=True), strict=True)
        if eligible[was, new]
    }
    fresh = free_names([*known, *old])
    names = [*known, *(inherited.get(cluster) or next(fresh) for cluster in range(len(known), classes))]

    sizes = np.bincount(clusters, minlength=classes)
    new, split = [], []
    for cluster in range(len(known), classes):
        if cluster not in inherited and sizes[cluster]:
            is_part = shared[:, cluster].max(initial=0) * 2 >= sizes[cluster]
            split += [f"{names[cluster]} from {old[shared[:, cluster].argmax()]}"] if is_part else []
            new += [] if is_part else [names[cluster]]
    merged = [f"{name} into {names[shared[was].argmax()]}" for was, name in enumerate(old) if name not in names]
    changes = [
        f"{title}: {some(listed, 10)}"
        for title, listed in (("New", new), ("Merged", merged), ("Split", split))
        if listed
    ]
    same = int((np.array(names, object)[clusters[seen]] == before[seen]).sum())
    return names, [f"{same} of the {seen.sum()} photos of the last run keep their name", *changes]
