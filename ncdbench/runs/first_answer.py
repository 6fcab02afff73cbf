"""An answer after one pass over the photos, for the minutes until the run has its better one."""

from pathlib import Path

import torch

from ncdbench import files
from ncdbench.clustering.automatic import sort_features
from ncdbench.console import note
from ncdbench.inputs.images import ImageSource
from ncdbench.inputs.source import Source
from ncdbench.runs.predictions import cluster_names, predictions_table
from ncdbench.training import processes


def write_first_answer(folder: Path, source: Source, classes: int | None) -> None:
    """Only for a user's photos whose views are still to be computed: otherwise the run's own comes soon enough."""
    collection = source.collection
    if collection.is_benchmark or not isinstance(source, ImageSource) or source.count == 0 or not source.store:
        return
    pile = collection.labels.numpy() < 0
    if not processes.is_first() or source.missing_views(source.working_rows)[0].mean() < 0.25:
        return
    aside = torch.from_numpy((source.flags != "") & pile)
    first_open = len(collection.known_classes) if collection.definition["setting"] == "ncd" else 0
    found = sort_features(source.frozen_features(), collection.labels, classes, aside=aside, first_open=first_open)
    names = cluster_names(collection.known_classes, len(found.model.centres))
    clusters, confidence = found.clusters.numpy()[pile], found.confidence.numpy()[pile]
    table = predictions_table(
        collection.split.images, collection.pile_rows, clusters, confidence, names, source.flags[pile]
    )
    files.write_csv(folder / "predictions.csv", table)
    note(
        f"A first answer, with {len(names)} classes, is in {folder / 'predictions.csv'}. A better one will replace it."
    )
