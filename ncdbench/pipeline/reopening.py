"""The data of a finished run, as it lies on the disk today."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ncdbench import files
from ncdbench.config.options import RunOptions
from ncdbench.console import warn
from ncdbench.data.table import Table
from ncdbench.errors import UserError
from ncdbench.inputs.dataset import load_dataset
from ncdbench.inputs.source import Source
from ncdbench.models.int8 import has_int8
from ncdbench.pipeline.finished import FinishedRun, RunFiles
from ncdbench.pipeline.opening import source_of
from ncdbench.pipeline.predictions import predicted_names
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.draw import draw
from ncdbench.splitting.drawn import DrawnSplit, Truth
from ncdbench.splitting.load import draw_variant
from ncdbench.splitting.options import Options
from ncdbench.splitting.relabel import beneath, with_labels
from ncdbench.splitting.sources import resolve


def data_of(run: RunFiles, root: str | Path | None = None) -> tuple[Definition, Table]:
    """The run's own split file names the data; a user's folder is looked for where it lay."""
    if run.origin["data"] is None:
        raise UserError("This run's data was in a program's memory. Save it to a file, and run discover on that.")
    data, source = Path(run.origin["data"]), run.split["source"]
    where = None if source else run.origin["root"]
    if source and data.exists():
        where = data.parent if data.name == source else data
    where = root or where
    return resolve(str(run.folder / "split.json"), None, "gcd", files.data_root(where) if where else None, True)


def drawn_today(definition: Definition, table: Table) -> DrawnSplit:
    """Without the labels that were laid on top, and whichever photos have come or gone."""
    return draw(beneath(definition).changed(), table)


def reopen(run: FinishedRun, root: str | Path | None, device: torch.device) -> Source:
    """The run's inputs, without photos that were added to its pile since."""
    definition, table = data_of(run, root)
    config, split = run.result["config"], None
    with suppress(*(() if definition.dataset else (UserError,))):
        split = draw_variant(definition, table, Options())
    collection = load_dataset(
        split or _still_there(run, definition, table),
        whole=config.get("framing") == "whole",
        skip_unreadable=bool(run.result["skipped_images"]),
    )
    if split and collection.digest != run.result["digests"]["images"]:
        raise UserError(f"The images have changed since {run.folder} was made. Run discover again.")
    options = RunOptions(preset=config["preset"], views=config["views"])
    lacks_int8 = config["precision"] == "int8" and not has_int8(device)
    given = {
        "precision": "fp32" if lacks_int8 else config["precision"],
        "store_bits": config["store_bits"] or 16,
        "architecture": run.origin["architecture"],
        "trained_blocks": config.get("trained_blocks", 1),
    }
    if run.backbone:
        options = replace(options, backbone=run.backbone_source, image_size=config["image_size"])
    return source_of(collection, options, given, device, run.backbone)[0]


def _still_there(run: RunFiles, definition: Definition, table: Table) -> DrawnSplit:
    split = drawn_today(definition, table)
    if on_top := definition.made.get("on_top"):
        there = set(table.images.names)
        split = with_labels(split, {name: label for name, label in on_top["labels"].items() if name in there})
    if split.definition["known_classes"] != definition.known_classes:
        raise UserError(f"The known classes have changed since {run.folder} was made. Run discover again.")
    rows = np.concatenate([split.labelled, split.unlabelled])
    classes = np.concatenate(
        [split.labels, split.truth.unlabelled if split.truth else np.full(len(split.unlabelled), -1)]
    )
    predicted = predicted_names(run.folder)
    pile = np.array([files.as_text(table.images.names[row]) in predicted for row in rows])
    shown = ~pile & (classes >= 0) & (classes < len(definition.known_classes))
    warn(f"Photos have come or gone since the run. {pile.sum()} of its {len(predicted)} are shown, and no new ones.")
    truth = split.truth and Truth(classes[pile], split.truth.test)
    return replace(split, labelled=rows[shown], labels=classes[shown], unlabelled=rows[pile], truth=truth)
