"""Can an audit be trusted? How often its interval covers the true accuracy, and how far off the confidence is.

    python benchmarks/collection_audit.py FEATURES.npz ...

Each file has frozen features and true labels, as `ncdbench embed` writes them for a labelled folder. Its photos are
sorted without labels, each cluster is named after its commonest class, and the truth answers the audits.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ncdbench
from ncdbench.console import stderr
from ncdbench.curation import audit
from ncdbench.curation.actions import Editor
from ncdbench.curation.collection import Collection
from ncdbench.curation.confidence import confidence_of, model_named

MOST_PHOTOS = 1500
ANSWERS = (30, 100)
AUDITS = 200
BINS = 5


def named_collection(path: Path, out: Path) -> tuple[Collection, np.ndarray]:
    with np.load(path) as arrays:
        rows = np.random.default_rng(0).permutation(len(arrays["labels"]))[:MOST_PHOTOS]
        features, truth = arrays["features"][rows], np.char.add("class ", arrays["labels"][rows]).astype(object)
    collection = ncdbench.collection(ncdbench.discover(features, out=out)["run"])
    with collection.saving():
        for cluster, classes in pd.Series(truth).groupby(collection.table()["name"]):
            Editor(collection).name(str(cluster), classes.mode()[0], merge=True)
    return collection, truth


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equally many photos."""
    bins = np.array_split(np.argsort(confidence, kind="stable"), BINS)
    return float(np.mean([abs(confidence[photos].mean() - right[photos].mean()) for photos in bins]))


def audits(collection: Collection, truth: np.ndarray, answers: int) -> dict[str, float]:
    start = collection.state
    right, trials = start.spelt(start.groups) == truth, []
    for seed in range(AUDITS):
        state = start.copy()
        photos = audit.draw(collection, state, answers, seed)
        audit.record(state, {photo: truth[photo] for photo in photos})
        low, high = audit.interval(sum(bool(each.right) for each in audit.drawn(state).values()), answers)
        rest = np.setdiff1d(model_named(state), photos)
        errors = (calibration_error(confidence_of(each)[rest], right[rest]) for each in (start, state))
        trials.append((right.mean(), low <= right.mean() <= high, high - low, *errors))
    heads = "accuracy", "covered", "width", "confidence off", "after the audit"
    return dict(zip(heads, 100 * np.mean(trials, 0), strict=True))


def main(paths: list[Path]) -> None:
    rows: dict[tuple[int, str], dict[str, float]] = {}
    for path in paths:
        with tempfile.TemporaryDirectory() as out, stderr.capture():
            collection, truth = named_collection(path, Path(out))
            rows |= {(answers, path.name): audits(collection, truth, answers) for answers in ANSWERS}
    table = pd.DataFrame(rows).T.sort_index().rename_axis(["answers", "set"])
    print(table.round(1).to_string(), table.groupby("answers").mean().round(1).to_string(), sep="\n\n")


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]])
