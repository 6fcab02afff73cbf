"""How well words sort, name and find photos, and how long a search takes.

python -m benchmarks.words [--tower NAME] FEATURES.npz...

Each file is the features.npz of `ncdbench discover --data FOLDER --no-labels --tower NAME`, where FOLDER has a folder
for each class. A photo's true class is its folder, whose name is given as it is. The class count is estimated.
"""

import argparse
import re
import time
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ncdbench.clustering.automatic import sort_features
from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.matching import cluster_accuracy
from ncdbench.clustering.words import Words, sort_by_names
from ncdbench.config.presets import TOWER
from ncdbench.curation.suggested_names import SHARED, best_names
from ncdbench.models.towers import load_tower
from ncdbench.models.word_vectors import Lexicon

SEARCHED = 100_000


def share(wanted: Tensor) -> float:
    return 100 * float(wanted.float().mean())


def words_in(text: str) -> set[str]:
    return {word.rstrip("s") for word in re.findall("[a-z]{3,}", text.lower())}


def trial(path: Path, lexicon: Lexicon) -> dict[str, Any]:
    with np.load(path) as saved:
        features, joint = (torch.from_numpy(saved[key]).float() for key in ("features", "joint"))
        classes, numbers = np.unique([PurePosixPath(name).parent.name for name in saved["names"]], return_inverse=True)
    order = np.random.default_rng(0).permutation(len(classes))
    classes, truth = classes[order].tolist(), torch.from_numpy(order.argsort()[numbers])
    names, nouns = torch.from_numpy(lexicon.names(classes).vectors), lexicon.nouns()
    plain, half, most = torch.from_numpy(nouns.vectors.mean(0)), len(classes) // 2, 3 * len(classes) // 4

    def clustered(rows: Tensor) -> Tensor:
        return sort_features(features[rows], torch.full_like(truth[rows], -1)).clusters

    def named(rows: Tensor, clusters: Tensor, listed: int) -> Tensor:
        words, none = Words(joint[rows], names[:listed], plain), torch.full_like(clusters, -1)
        return sort_by_names(features[rows], words, none, clusters, torch.ones(len(none))).groups

    every, present = truth >= 0, truth < most
    clusters = clustered(every)
    whole, halved = named(every, clusters, len(classes)), named(every, clusters, half)
    lacking = named(present, clustered(present), len(classes))
    means = cluster_means(joint, clusters, int(clusters.max()) + 1)
    suggested = best_names((means - SHARED * means.mean(0)).numpy(), nouns)
    commonest = [classes[int(truth[clusters == cluster].mode().values)] for cluster in range(len(means))]
    hits = [bool(words_in(name) & words_in(" ".join(words))) for name, words in zip(commonest, suggested, strict=True)]
    return {
        "data": path.stem if path.stem != "features" else path.parent.parent.name,
        "own guess": share((joint @ names.T).argmax(1) == truth),
        "all listed": share(whole == truth),
        "clusters": 100 * cluster_accuracy(truth.numpy(), clusters.numpy()),
        "as clusters": 100 * cluster_accuracy(truth.numpy(), whole.numpy()),
        "half: listed right": share((halved == truth)[truth < half]),
        "half: others unnamed": share(halved[truth >= half] >= half),
        "absent: empty": share(~torch.isin(torch.arange(most, len(classes)), lacking)),
        "absent: photos": share((lacking >= most) & (lacking < len(classes))),
        "suggested": 100 * np.mean([bool(words) for words in suggested]),
        "with a true word": 100 * np.mean(hits),
    }


def search_seconds(lexicon: Lexicon) -> float:
    """The median CPU time of embedding some words, scoring random photos and ranking them."""
    joint = np.random.default_rng(0).standard_normal((SEARCHED, len(lexicon.sought("warm"))), np.float32)
    seconds = []
    for words in ("a red tractor", "snow", "two dogs on a beach at night", "a receipt", "a small yellow bird"):
        began = time.process_time()
        np.argsort(-(joint @ lexicon.sought(words)), kind="stable")
        seconds.append(time.process_time() - began)
    return float(np.median(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tower", default=TOWER)
    parser.add_argument("files", nargs="+", type=Path)
    given = parser.parse_args()
    tower = load_tower(given.tower)
    lexicon = Lexicon(tower.source, tower.digest)
    print(pd.DataFrame([trial(path, lexicon) for path in given.files]).to_string(index=False, float_format="%.1f"))
    print(f"A search of {SEARCHED:,} photos takes {1000 * search_seconds(lexicon):.0f} ms of CPU time.")


if __name__ == "__main__":
    main()
