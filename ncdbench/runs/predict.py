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
    if out is not None:
        files.write_csv(Path(out), table)
    return table
