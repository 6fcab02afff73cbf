"""What `predict` loses by using the collection's classifier, which can be exported, in place of refine's neighbours.

    python benchmarks/collection_predict.py FEATURES.npz ...

Three quarters of each file's photos are sorted, with three labels a class. The other quarter is predicted.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ncdbench.clustering.automatic import sort_features
from ncdbench.curation.classifier import centres_of
from ncdbench.curation.vectors import unit

MOST_PHOTOS = 2000


def accuracies(path: Path) -> dict[str, float]:
    with np.load(path) as arrays:
        rows = np.random.default_rng(0).permutation(len(arrays["labels"]))[:MOST_PHOTOS]
        features, truth = unit(arrays["features"][rows].astype(np.float32)), pd.factorize(arrays["labels"][rows])[0]
    old, new = np.split(np.arange(len(rows)), [3 * len(rows) // 4])
    labels = np.where(pd.Series(truth[old]).groupby(truth[old]).cumcount() < 3, truth[old], -1)
    classes = int(labels.max()) + 1
    found = sort_features(torch.from_numpy(features[old]), torch.from_numpy(labels), classes)
    classifier = centres_of(features[old], found.clusters.numpy(), [str(number) for number in range(classes)])
    predicted = {
        "refine": found.model.predict(torch.from_numpy(features[new]))[0].numpy(),
        "classifier": classifier.predict(features[new])[0],
    }
    return {way: 100 * (names == truth[new]).mean() for way, names in predicted.items()}


if __name__ == "__main__":
    table = pd.DataFrame({Path(each).name: accuracies(Path(each)) for each in sys.argv[1:]}).T
    print(table.round(1).to_string(), table.mean().round(1).to_string(), sep="\n\n")
