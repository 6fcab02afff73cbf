"""Does Update respect the work? Simulated reviews of real piles, against sorting from scratch with the same labels.

    python benchmarks/collection_update.py FEATURES.npz ...

Each file has frozen features and true labels, as `ncdbench embed` writes them for a labelled folder.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ncdbench.clustering.automatic import sort_features
from ncdbench.clustering.matching import matched_correctly
from ncdbench.clustering.questions import questions
from ncdbench.curation.update import Situation, updated
from ncdbench.curation.vectors import unit

MOST_PHOTOS = 1500
Work = tuple[np.ndarray, np.ndarray]  # each photo's label or -1, and whether it was checked


def pile(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, true classes, and the clusters that a run without labels finds."""
    with np.load(path) as arrays:
        rows = np.random.default_rng(0).permutation(len(arrays["labels"]))[:MOST_PHOTOS]
        features = unit(arrays["features"][rows].astype(np.float32))
        truth = np.unique(arrays["labels"][rows], return_inverse=True)[1]
    clusters = sort_features(torch.from_numpy(features), torch.full((len(rows),), -1)).clusters.numpy()
    return features, truth, np.unique(clusters, return_inverse=True)[1]


def majorities(truth: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    return pd.crosstab(clusters, truth).idxmax(axis=1).to_numpy()


def name_a_third(features: np.ndarray, truth: np.ndarray, clusters: np.ndarray) -> Work:
    return np.where(clusters % 3 == 0, majorities(truth, clusters)[clusters], -1), np.zeros(len(truth), bool)


def move_strays(features: np.ndarray, truth: np.ndarray, clusters: np.ndarray) -> Work:
    """Also takes ten photos of other classes out of each of a second third of the clusters."""
    labels, checked = name_a_third(features, truth, clusters)
    is_stray = (clusters % 3 == 1) & (truth != majorities(truth, clusters)[clusters])
    checked[pd.Series(np.flatnonzero(is_stray)).groupby(clusters[is_stray]).head(10)] = True
    return np.where(checked, truth, labels), checked


def move_typical(features: np.ndarray, truth: np.ndarray, clusters: np.ndarray) -> Work:
    """Instead starts a class with five photos of the commonest kind in each of them."""
    labels, checked = name_a_third(features, truth, clusters)
    is_usual = (clusters % 3 == 1) & (truth == majorities(truth, clusters)[clusters])
    checked[pd.Series(np.flatnonzero(is_usual)).groupby(clusters[is_usual]).head(5)] = True
    return np.where(checked, truth, labels), checked


def answer(share: float) -> Callable[[np.ndarray, np.ndarray, np.ndarray], Work]:
    def work(features: np.ndarray, truth: np.ndarray, clusters: np.ndarray) -> Work:
        checked = np.zeros(len(truth), bool)
        checked[questions(torch.from_numpy(features), torch.from_numpy(checked), round(share * (truth.max() + 1)))] = (
            True
        )
        return np.where(checked, truth, -1), checked

    return work


REVIEWS = {
    "a third of the clusters named": name_a_third,
    "and strays moved": move_strays,
    "and classes started": move_typical,
    "half an answer a class": answer(0.5),
    "two answers a class": answer(2),
}


def measure(features: np.ndarray, truth: np.ndarray, clusters: np.ndarray, work: Work) -> list[dict[str, object]]:
    labels, checked = work
    labelled, classes = labels >= 0, np.unique(labels[labels >= 0])
    before = np.where(labelled, np.searchsorted(classes, labels), len(classes) + clusters)
    is_class = np.arange(len(classes) + clusters.max() + 1) < len(classes)
    picked, flagged = checked & (labelled & ~checked).any(), np.zeros(len(truth), bool)
    situation = Situation(features, before, is_class, labelled, checked, picked, len(classes) + clusters, flagged)
    scratch = sort_features(torch.from_numpy(features), torch.from_numpy(np.where(labelled, before, -1)))
    rows: list[dict[str, object]] = []
    for way, after in (("none", before), ("Update", updated(situation)[0]), ("scratch", scratch.clusters.numpy())):
        broken = joined = poured = 0
        for cluster in np.unique(clusters[~labelled]):
            members = ~labelled & (clusters == cluster)
            went = np.bincount(after[members])
            if went.argmax() < len(classes):
                joined += 1
                # Unrelated: fewer than a quarter of the photos that went there are of that class.
                poured += (truth[members & (after == went.argmax())] == classes[went.argmax()]).mean() < 0.25
            elif not labelled[clusters == cluster].any():
                broken += went.max() < 0.9 * members.sum()
        named = ~labelled & (after < len(classes))
        rows.append(
            {
                "way": way,
                "accuracy": 100 * matched_correctly(truth, after).mean(),
                "groups": len(np.unique(after)),
                "untouched broken": broken,
                "joined a class": joined,
                "unrelated": poured,
                "newly named": named.sum(),
                "rightly": (classes[after[named]] == truth[named]).sum(),
            }
        )
    return rows


def main(paths: list[Path]) -> None:
    rows = []
    for path in paths:
        sorted_pile = pile(path)
        for review, work in REVIEWS.items():
            rows += [row | {"review": review} for row in measure(*sorted_pile, work(*sorted_pile))]
    groups = pd.DataFrame(rows).groupby(["review", "way"], sort=False)
    print(groups.sum().assign(accuracy=groups["accuracy"].mean().round(1)).to_string())


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]])
