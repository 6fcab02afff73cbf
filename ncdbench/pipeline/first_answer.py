"""An answer after one pass over the photos, for the minutes until the run has its better one."""

from pathlib import Path

import torch

from ncdbench import files
from ncdbench.clustering.automatic import sort_features
from ncdbench.console import note
from ncdbench.inputs.images import ImageSource
from ncdbench.inputs.source import Source
from ncdbench.pipeline.predictions import cluster_names, predictions_table
from ncdbench.training import processes


def write_first_answer(folder: Path, source: Source, classes: int | None) -> None:
    """Only for a user's photos whose views are still to be computed: otherwise the run's own comes soon enough."""
    dataset = source.dataset
    if dataset.is_benchmark or not isinstance(source, ImageSource) or source.count == 0 or not source.store:
        return
    pile = dataset.labels.numpy() < 0
    if not processes.is_first() or source.missing_views(source.working_rows)[0].mean() < 0.25:
        return
    aside = torch.from_numpy((source.flags != "") & pile)
    first_open = len(dataset.known_classes) if dataset.definition["setting"] == "ncd" else 0
    found = sort_features(source.frozen_features(), dataset.labels, classes, aside=aside, first_open=first_open)
    names = cluster_names(dataset.known_classes, len(found.model.centres))
    clusters, confidence = found.clusters.numpy()[pile], found.confidence.numpy()[pile]
    table = predictions_table(dataset.split.images, dataset.pile_rows, clusters, confidence, names, source.flags[pile])
    files.write_csv(folder / "predictions.csv", table)
    note(
        f"A first answer, with {len(names)} classes, is in {folder / 'predictions.csv'}. A better one will replace it."
    )
