"""Gathering what the page of `ncdbench inspect` shows."""

from pathlib import Path

import pandas as pd
import torch

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.errors import UserError
from ncdbench.losses.basics import unit
from ncdbench.reporting.examination import Examination
from ncdbench.reporting.inspection import write_inspection
from ncdbench.runs.finished import FinishedRun, open_run
from ncdbench.runs.options import RunOptions
from ncdbench.runs.predictions import cluster_names, read_predictions
from ncdbench.runs.workspace import Workspace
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


def _workspace(run: FinishedRun, root: str | Path | None, device: str) -> Workspace:
    config, source = run.result["config"], run.split["source"]
    data = Path(run.origin["data"])
    # The run's own split file names the data; a user's folder is looked for where it lay.
    where = None if source else run.origin["root"]
    if source and data.exists():
        where = data.parent if data.name == source else data
    options = RunOptions(
        preset=config["preset"],
        backbone=run.backbone_source,
        image_size=config["image_size"],
        views=config["views"],
        device=device,
        root=root or where,
        skip_unreadable=bool(run.result["skipped_images"]),
    )
    given = {
        "precision": config["precision"],
        "store_bits": config["store_bits"] or 16,
        "architecture": run.origin["architecture"],
    }
    space = Workspace(run.folder / "split.json", options, given, run.result["setting"])
    if space.digests["images"] != run.result["digests"]["images"]:
        raise UserError(f"The images have changed since {run.folder} was made. Run discover again.")
    return space


@torch.no_grad()
def examine(run: FinishedRun, root: str | Path | None = None, device: str = "auto") -> Examination:
    space = _workspace(run, root, device)
    images, rows, labels = space.split.images, space.pile_rows, space.labels.to(space.device)
    table = read_predictions(run.folder, images, rows, run.method.task.classes)
    views = space.views_of(space.training.pictures, 0)
    blocks = [run.method.spaces(inputs) for inputs in views.each(torch.arange(len(labels)))]
    spaces = {name: torch.cat([block[name] for block in blocks]) for name in blocks[0]}
    known = cluster_means(unit(spaces["final"][labels >= 0]), labels[labels >= 0], run.method.task.known)
    return Examination(
        result=run.result,
        known_classes=space.known_classes,
        cluster_names=cluster_names(space.known_classes, run.method.task.classes),
        names=[images.names[row] for row in rows],
        clusters=table["cluster"].to_numpy(),
        confidence=table["confidence"].to_numpy(),
        thumbnail=lambda place: images.open(int(rows[place]), 96),
        spaces={name: unit(features[labels < 0]).cpu().numpy() for name, features in spaces.items()},
        known_centres=unit(known).cpu().numpy(),
        matrices={title: matrix.cpu().numpy() for title, matrix in run.method.matrices(spaces, labels).items()},
        history=pd.read_csv(run.folder / "history.csv"),
        **space.scorer.for_figures(table["cluster"].to_numpy()),
    )
