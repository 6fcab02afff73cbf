"""What a method is shown of a source."""

import numpy as np

from ncdbench.inputs.source import Source
from ncdbench.training.data import Task, TrainingSet


def task_of(source: Source, classes: int, seed: int) -> Task:
    dataset = source.dataset
    return Task(dataset.definition["setting"], len(dataset.known_classes), classes, source.width, seed)


def training_set(source: Source, rows: np.ndarray | None = None, *, centres_only: bool = False) -> TrainingSet:
    """`rows` are some of the data set's training rows; None is all."""
    labels = source.dataset.labels
    views = source.centre_views(rows) if centres_only else source.views(rows)
    return TrainingSet(labels if rows is None else labels[rows], views)
