"""Applying a finished run to new images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ncdbench import files
from ncdbench.data.folders import gather_images
from ncdbench.errors import UserError
from ncdbench.models.views import FreshViews, PixelViews
from ncdbench.runs.finished import open_run
from ncdbench.runs.predictions import cluster_names, predictions_table
from ncdbench.runs.workspace import readable, settle_unreadable
from ncdbench.training import hardware
from ncdbench.training.inference import predict_rows


def predict(
    run: str | Path,
    images: str | Path | Sequence[str | Path],
    *,
    out: str | Path | None = None,
    device: str = "auto",
    backbone: str | Path | None = None,
    skip_unreadable: bool = False,
) -> pd.DataFrame:
    """The cluster of every image in the given files and folders, over known and novel classes alike."""
    target = None if out is None else _free_for_predictions(Path(out).expanduser())
    found = gather_images([Path(path) for path in ([images] if isinstance(images, str | Path) else images)])
    chosen = hardware.choose_device(device)
    finished = open_run(run, chosen, backbone)
    usable = readable(found, np.arange(len(found.names)))
    settle_unreadable(usable.problems, skip_unreadable)
    if not len(usable.rows):
        raise UserError("None of the images can be read.")
    bf16 = finished.result["config"]["precision"] == "bf16" and hardware.has_bf16(chosen)
    views = (PixelViews if finished.backbone.trained_whole else FreshViews)(
        usable.pictures, finished.backbone, chosen, bf16
    )
    predicted = predict_rows(finished.method, views, torch.arange(len(usable.rows)))
    names = cluster_names(finished.split["known_classes"], finished.method.task.classes)
    table = predictions_table(found, usable.rows, predicted.clusters, predicted.confidence, names)
    if target:
        files.write_csv(target, table)
    return table


def _free_for_predictions(path: Path) -> Path:
    """Only the output of an earlier `predict` may be replaced: not a picture, a manifest or a run's own table."""
    if not path.exists():
        return path.resolve()
    if not path.is_file():
        raise UserError(f"{path} is not a plain file. Give --out a name such as new.csv, or leave it out to print.")
    if path.name == "predictions.csv" and path.with_name("result.json").exists():
        raise UserError(f"{path} is a run's own table, which `inspect` and --export read. Give another --out.")
    with path.open("rb") as file:
        if file.readline(100) not in (b"", b"image,cluster,name,confidence\n"):
            raise UserError(f"{path} exists and is not as `predict` writes it. Move it away, or give another --out.")
    return path.resolve()
