"""From what the user gave as data to a source of inputs and its recipe."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from ncdbench import files
from ncdbench.config.options import Data, RunOptions
from ncdbench.config.recipe import Recipe, backbone_of, feature_recipe, image_recipe, shows_whole
from ncdbench.config.resolve import BackboneSettings, build
from ncdbench.console import warn
from ncdbench.data.features import FeatureRows
from ncdbench.data.memory import table_of
from ncdbench.data.table import Table, table_of_labels
from ncdbench.errors import UserError
from ncdbench.evaluation.scoring import all_labels
from ncdbench.inputs.arrays import ArraySource
from ncdbench.inputs.dataset import Dataset, load_dataset
from ncdbench.inputs.doubts import check_content
from ncdbench.inputs.images import ImageSource, SinglePass
from ncdbench.inputs.source import Source
from ncdbench.inputs.viewing import Viewer
from ncdbench.models.backbone import Backbone, load_backbone
from ncdbench.models.vit import Trunk
from ncdbench.pipeline.labelling import with_labels_file
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.load import draw_variant, split_of_table
from ncdbench.splitting.options import Options
from ncdbench.splitting.sources import resolve, resolve_table
from ncdbench.training import hardware, processes


def open_source(
    data: Data, options: RunOptions, given: Mapping[str, Any], default_setting: str
) -> tuple[Source, Recipe]:
    """`given` are the checked --set values."""
    device = hardware.choose_device(options.device)
    processes.join(device)
    if isinstance(data, str | Path) and _is_a_runs_split(Path(data)) and not options.labels:
        split = split_of(data, options, default_setting)
    elif options.validate:
        split = _for_validation(data, options, default_setting)
    else:
        split = with_labels_file(split_of(data, options, default_setting), options)
    whole = shows_whole(options, split.definition["dataset"])
    dataset = load_dataset(split, whole=whole, skip_unreadable=options.skip_unreadable)
    if split.definition["dataset"] is None:
        check_content(dataset)
    return source_of(dataset, options, given, device)


def _for_validation(data: Data, options: RunOptions, default_setting: str) -> DrawnSplit:
    """A pile's validation also holds out the classes of its labels file."""
    asked = _split_options(options)
    usual = _resolved(data, options, default_setting)
    whole = draw_variant(*usual, replace(asked, validate=False, labelled_fraction=None, imbalance=None))
    if whole.truth or (laid := with_labels_file(whole, options)).definition is whole.definition:
        return draw_variant(*usual, asked)
    table, name = table_of_labels(laid.images, all_labels(laid)), laid.definition["name"]
    varied: dict[str, Any] = {"labelled_fraction": options.labelled_fraction, "imbalance": options.imbalance}
    return split_of_table(table, name, setting=options.setting, validate=True, **varied)


def _is_a_runs_split(path: Path) -> bool:
    """That file has the labels of its run, and repeats it."""
    return path.name == "split.json" and path.with_name("config.json").exists()


def split_of(data: Data, options: RunOptions, default_setting: str) -> DrawnSplit:
    asked = _split_options(options)  # checked before a data set is fetched
    return draw_variant(*_resolved(data, options, default_setting), asked)


def _split_options(options: RunOptions) -> Options:
    names = "setting", "known", "labelled_fraction", "imbalance", "validate", "no_labels"
    return Options(**{name: getattr(options, name) for name in names})


def _resolved(data: Data, options: RunOptions, default_setting: str) -> tuple[Definition, Table]:
    root = files.data_root(options.root) if options.root else None  # a given one may be the images' folder
    if isinstance(data, str | Path):
        return resolve(str(data), options.setting, default_setting, root, options.download, no_labels=options.no_labels)
    name = "table" if isinstance(data, pd.DataFrame) else "features"
    return resolve_table(table_of(data, root), name, options.setting, default_setting, no_labels=options.no_labels)


def source_of(
    dataset: Dataset,
    options: RunOptions,
    given: Mapping[str, Any],
    device: torch.device,
    loaded: Backbone | None = None,
) -> tuple[Source, Recipe]:
    definition, rows = dataset.definition, dataset.split.images
    if isinstance(rows, FeatureRows):
        recipe = feature_recipe(options, definition["setting"], rows.features.shape[1])
        return ArraySource(dataset, device, rows.features), recipe
    settings = build(BackboneSettings, given)
    name, size = backbone_of(options, definition)
    backbone = loaded or load_backbone(
        name,
        image_size=size,
        architecture=settings.architecture,
        dataset=definition["dataset"],
        blocks=settings.trained_blocks,
    )
    recipe = image_recipe(options, settings, definition, backbone, "bf16" if hardware.has_bf16(device) else "fp32")
    if options.views not in (None, recipe.views):
        warn(f"{backbone.name} has no frozen trunk whose outputs could be stored, so its views are fresh.")
    if recipe.precision == "int8" and (device.type != "cpu" or not isinstance(backbone.trunk, Trunk)):
        raise UserError("precision=int8 is for a vision transformer on the CPU. Leave it out, or add --device cpu.")
    kind = SinglePass if recipe.views == 0 else ImageSource
    viewer = Viewer(backbone, device, recipe.store_bits, recipe.precision, recipe.mixed_precision)
    return kind(dataset, viewer, recipe.views), recipe
