"""Gathering what the page of `ncdbench inspect` shows."""

from pathlib import Path

import pandas as pd
import torch

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.errors import UserError
from ncdbench.evaluation.scoring import Scorer
from ncdbench.losses.basics import unit
from ncdbench.pipeline.finished import FinishedRun, open_run
from ncdbench.pipeline.predictions import read_predictions
from ncdbench.pipeline.reopening import reopen
from ncdbench.reporting.examination import Examination
from ncdbench.reporting.inspection import write_inspection
from ncdbench.training import hardware


def inspect(
    run: str | Path,
    *,
    out: str | Path | None = None,
    root: str | Path | None = None,
    device: str = "auto",
    backbone: str | Path | None = None,
) -> Path:
    """Writes a run's page and figures, by default into `inspect/` in its folder, and returns the page's path."""
    finished = open_run(run, hardware.choose_device(device), backbone)
    return write_inspection(examine(finished, root, device), Path(out) if out else finished.folder / "inspect")


@torch.no_grad()
def examine(run: FinishedRun, root: str | Path | None = None, device: str = "auto") -> Examination:
    if run.is_on_features:
        raise UserError("This run was made from features, so it has no pictures to show. Use its predictions.csv.")
    source = reopen(run, root, hardware.choose_device(device))
    dataset = source.dataset
    images, rows, labels = dataset.split.images, dataset.pile_rows, dataset.labels.to(source.device)
    if not len(rows):
        raise UserError("Every photo of this run has a label, so it has no clusters to show. Use `ncdbench review`.")
    table = read_predictions(run.folder, images, rows, run.method.task.classes)
    views = source.centre_views()
    blocks = [run.method.spaces(inputs) for inputs in views.each(torch.arange(len(labels)))]
    spaces = {name: torch.cat([block[name] for block in blocks]) for name in blocks[0]}
    known = cluster_means(unit(spaces["final"][labels >= 0]), labels[labels >= 0], run.method.task.known)
    return Examination(
        result=dict(run.result),
        known_classes=dataset.known_classes,
        cluster_names=run.cluster_names,
        names=[images.names[row] for row in rows],
        clusters=table["cluster"].to_numpy(),
        confidence=table["confidence"].to_numpy(),
        thumbnail=lambda place: images.open(int(rows[place]), 96),
        spaces={name: unit(features[labels < 0]).cpu().numpy() for name, features in spaces.items()},
        known_centres=unit(known).cpu().numpy(),
        matrices={title: matrix.cpu().numpy() for title, matrix in run.method.matrices(spaces, labels).items()},
        history=pd.read_csv(run.folder / "history.csv"),
        **Scorer.of(dataset).for_figures(table["cluster"].to_numpy()),
    )
