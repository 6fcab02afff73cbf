"""`--names`: the classes that are known by name alone take their photos, once the method has sorted the pile."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ncdbench.class_names import some
from ncdbench.clustering.words import Words, sort_by_names
from ncdbench.console import note, warn
from ncdbench.inputs.towers import TwoTowers
from ncdbench.models.word_vectors import Lexicon
from ncdbench.pipeline.predict import Prediction
from ncdbench.pipeline.run import Run
from ncdbench.records.names import numbered_names

LISTED = 10


def with_names(run: Run, prediction: Prediction, rows: np.ndarray, classes: int) -> Prediction:
    """The clusters are then the known classes, the listed names that were found, and those that stay unnamed."""
    source, dataset, listed = run.inputs.source, run.inputs.dataset, run.inputs.names
    known, labels = dataset.known_classes, dataset.labels
    # In NCD the known classes take no photo of the pile, so they are left out, with their photos.
    closed = len(known) if run.inputs.identity.setting == "ncd" else 0
    taking_part = (labels < 0) | (labels >= closed)
    names = [*known[closed:], *(name for name in listed if name not in known)]
    if not (listed and names and len(dataset.pile_rows)):
        return prediction
    assert isinstance(source, TwoTowers) and prediction.features is not None and prediction.joint is not None
    lexicon = Lexicon(source.tower.source, source.tower.digest, run.request.options.download)
    is_counted = dataset.is_benchmark or isinstance(run.count, int)
    vectors, plain = lexicon.names(names).vectors, lexicon.nouns().vectors.mean(0)
    clusters, confidence = torch.tensor(prediction.clusters), torch.tensor(prediction.confidence, dtype=torch.float)
    named = sort_by_names(
        prediction.features[taking_part],
        Words(prediction.joint[taking_part], torch.from_numpy(vectors), torch.from_numpy(plain)),
        labels[taking_part],
        clusters[taking_part] - closed,
        confidence[taking_part],
        rows=torch.isin(taking_part.nonzero()[:, 0], torch.from_numpy(rows)).nonzero()[:, 0],
        classes=classes - closed if is_counted else None,
    )
    clusters[taking_part], confidence[taking_part] = named.groups + closed, named.confidence
    prediction = replace(prediction, confidence=confidence.numpy(), knots=None) if named.is_heard else prediction
    if dataset.is_benchmark:  # no class was added, so each cluster keeps the number that the method gave it
        clusters = torch.where(clusters < len(known), clusters, clusters - len(names))
        return replace(prediction, clusters=clusters.numpy())

    groups, clusters = clusters.unique(return_inverse=True)
    every = [*known[:closed], *names]
    found = [every[group] for group in groups.tolist() if group < len(every)]
    _tell([name for name in listed if name not in known], found, named.is_knowing)
    count = classes if is_counted else len(groups)
    return replace(prediction, clusters=clusters.numpy(), names=numbered_names(found, count))


def _tell(listed: Sequence[str], found: Sequence[str], is_knowing: bool) -> None:
    absent = [name for name in listed if name not in found]
    if listed and not is_knowing:
        but = f", but for {some([name for name in listed if name in found], LISTED)}" * (len(absent) < len(listed))
        warn(
            "The words know too little of these photos, or none of the listed classes is among them. So the run falls "
            f"back on clusters, which stay unnamed{but}. Label a few photos of each class, or try plain English names."
        )
    elif listed:
        rest = f" No photo fits, so these stay empty: {some(absent, LISTED)}." if absent else ""
        note(f"{len(listed) - len(absent)} of the {len(listed)} listed names were found by their words.{rest}")
