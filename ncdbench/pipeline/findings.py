"""What a user should know about their pile after a run: its flagged photos, doubtful labels and drifting classes."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ncdbench import files
from ncdbench.clustering.familiarity import drifted_classes
from ncdbench.clustering.screening import doubtful_labels
from ncdbench.console import warn
from ncdbench.data.table import some
from ncdbench.inputs.dataset import Dataset
from ncdbench.pipeline.outcome import Outcome

DOUBTS_FILE = "doubtful-labels.csv"


def flag_counts(dataset: Dataset, outcome: Outcome) -> dict[str, int]:
    flags = outcome.flags[dataset.labels.numpy() < 0]
    return dict(sorted(Counter(flags[flags != ""]).items()))


def report_doubts(folder: Path, dataset: Dataset, outcome: Outcome, rows: np.ndarray) -> None:
    """Goes by the untrained features of the `rows` that the run worked on: the trained have learnt the labels."""
    if outcome.frozen is None or not dataset.known_classes:
        return
    known, labels, features = (
        np.array(dataset.known_classes, object),
        dataset.labels[rows],
        outcome.frozen[rows].float(),
    )
    doubted, better = doubtful_labels(features, labels)
    images = pd.Series([dataset.names[row] for row in rows[doubted]], dtype=object)
    table = pd.DataFrame({"image": images, "label": known[labels.numpy()[doubted]], "perhaps": known[better]})
    files.write_csv(folder / DOUBTS_FILE, table)
    if dataset.is_benchmark:
        return
    if len(table):
        warn(f"{len(table)} labelled photos may have the wrong label: {some(list(images))}. See {folder / DOUBTS_FILE}")
    if drifted := drifted_classes(features, labels, torch.from_numpy(outcome.clusters[rows])):
        warn(
            f"The pile's photos of {some(list(known[drifted]), 10)} sit apart from the labelled ones. "
            "They may be a new class under a known name: look at them in `ncdbench review`."
        )
