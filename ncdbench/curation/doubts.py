"""What a user should know after a run: labels that may be wrong, and known classes whose photos sit apart."""

import numpy as np
import pandas as pd
import torch

from ncdbench.class_names import some
from ncdbench.clustering.familiarity import drifted_classes
from ncdbench.clustering.screening import doubtful_labels
from ncdbench.console import warn
from ncdbench.pipeline.fit import rows_to_fit
from ncdbench.pipeline.run import Run


def report_doubts(run: Run) -> None:
    """Goes by the untrained features, since the trained ones have learnt the labels."""
    dataset = run.inputs.dataset
    if not dataset.known_classes:
        return
    rows, saved = rows_to_fit(run), run.folder.read_features("frozen", "groups")
    known, labels = np.array(dataset.known_classes, object), dataset.labels[rows]
    features = torch.from_numpy(saved["frozen"][rows]).float()
    doubted, better = doubtful_labels(features, labels)
    images = pd.Series([dataset.names[row] for row in rows[doubted]], dtype=object)
    table = pd.DataFrame({"image": images, "label": known[labels.numpy()[doubted]], "perhaps": known[better]})
    path = run.folder.write_doubtful_labels(table)
    if len(table):
        warn(f"{len(table)} labelled photos may have the wrong label: {some(list(images))}. See {path}")
    if drifted := drifted_classes(features, labels, torch.from_numpy(saved["groups"][rows])):
        warn(
            f"The pile's photos of {some(list(known[drifted]), 10)} sit apart from the labelled ones. "
            "They may be a new class under a known name: look at them in `ncdbench review`."
        )
