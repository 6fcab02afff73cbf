"""A finished run's model and inputs, made again from its folder."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ncdbench import files
from ncdbench.config.options import RunOptions
from ncdbench.config.resolve import BackboneSettings, build
from ncdbench.console import warn
from ncdbench.data.table import Table
from ncdbench.errors import UserError
from ncdbench.inputs.arrays import feature_tail
from ncdbench.inputs.dataset import load_dataset
from ncdbench.inputs.source import Source
from ncdbench.methods.base import KnownModel, Method
from ncdbench.models.backbone import Backbone, load_backbone
from ncdbench.models.catalogue import BACKBONES
from ncdbench.models.int8 import has_int8
from ncdbench.pipeline.load import source_of
from ncdbench.pipeline.predict import Prediction
from ncdbench.pipeline.predictions import predicted_names, read_predictions
from ncdbench.pipeline.save import save_features
from ncdbench.pipeline.task import training_set
from ncdbench.pipeline.whereabouts import data_of, drawn_today
from ncdbench.plugins import METHODS
from ncdbench.records.folder import RunFolder
from ncdbench.records.stages import FEATURES
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.load import draw_variant
from ncdbench.splitting.options import Options
from ncdbench.splitting.relabel import with_labels, with_pile
from ncdbench.training import hardware
from ncdbench.training.checkpoints import load_state, read_tensors
from ncdbench.training.data import Task


@dataclass(frozen=True)
class TrainedModel:
    method: Method
    backbone: Backbone | None  # None for a run on features
    backbone_source: str
    new_tail: Callable[[], nn.Module]  # gives the tail as it was before any training


def restore_model(run: RunFolder, device: torch.device, backbone_file: str | Path | None = None) -> TrainedModel:
    result, config = run.result, run.result.config
    if run.is_on_features and backbone_file:
        raise UserError("This run was made from features, so it has no backbone. Leave out --backbone.")
    backbone, source = (None, FEATURES) if run.is_on_features else _backbone(run, backbone_file)
    width = backbone.shapes()[1] if backbone else run.origin.width
    assert width

    def new_tail() -> nn.Module:
        return backbone.new_tail() if backbone and config["views"] else feature_tail(width, config["views"] + 1)

    kind: type[Method] = METHODS.load(result.method)
    task = Task(result.setting, len(run.split["known_classes"]), result.k.classes, width)
    pretrained = KnownModel(new_tail(), task.width, task.known) if "pretrain_epochs" in config else None
    method = kind(build(kind.Config, config), task, new_tail(), pretrained)
    load_state(method, read_tensors(run.weights_file)[0])
    return TrainedModel(method.to(device).eval(), backbone, source, new_tail)


def _backbone(run: RunFolder, file: str | Path | None) -> tuple[Backbone, str]:
    config = run.result.config
    source = str(file or (config["backbone"] if config["backbone"] in BACKBONES else run.origin.backbone))
    if not file and Path(source).is_absolute() and not Path(source).exists():
        raise UserError(f"This run started from {source}, which is gone. Say where it is now with --backbone.")
    for corrected in (True, False):  # a run of an earlier release gets the network that it was made with
        backbone = load_backbone(
            source,
            image_size=config["image_size"],
            architecture=run.origin.architecture,
            dataset=run.split["dataset"],
            blocks=config.get("trained_blocks", 1),
            corrected=corrected,
        )
        if backbone.digest == run.result.digests.weights:
            return backbone, source
    raise UserError(f"{source} no longer holds the weights that this run started from. Give them with --backbone.")


def restore_source(run: RunFolder, model: TrainedModel, root: str | Path | None, device: torch.device) -> Source:
    """The run's inputs, without photos that were added to its pile since."""
    definition, table = data_of(run, root)
    config, split = run.result.config, None
    with suppress(*(() if definition.dataset else (UserError,))):
        split = draw_variant(definition, table, Options())
    dataset = load_dataset(
        split or _still_there(run, definition, table),
        whole=config.get("framing") == "whole",
        skip_unreadable=bool(run.result.skipped_images),
    )
    if split and dataset.digest != run.result.digests.images:
        raise UserError(f"The images have changed since {run.path} was made. Run discover again.")
    options = RunOptions(preset=config["preset"], views=config["views"])
    if model.backbone:
        options = replace(options, backbone=model.backbone_source, image_size=config["image_size"])
    settings = BackboneSettings(
        precision="fp32" if config["precision"] == "int8" and not has_int8(device) else config["precision"],
        store_bits=config["store_bits"] or 16,
        architecture=run.origin.architecture,
        trained_blocks=config.get("trained_blocks", 1),
    )
    return source_of(dataset, options, settings, device, model.backbone)[0]


def _still_there(run: RunFolder, definition: Definition, table: Table) -> DrawnSplit:
    split = drawn_today(definition, table)
    if on_top := definition.made.get("on_top"):
        there = set(table.images.names)
        split = with_labels(split, {name: label for name, label in on_top["labels"].items() if name in there})
    if split.definition["known_classes"] != definition.known_classes:
        raise UserError(f"The known classes have changed since {run.path} was made. Run discover again.")
    predicted = predicted_names(run)
    split = with_pile(split, np.array([files.as_text(name) in predicted for name in table.images.names]))
    shown = len(split.unlabelled)
    warn(f"Photos have come or gone since the run. {shown} of its {len(predicted)} are shown, and no new ones.")
    return split


def restore_features(run: RunFolder, root: str | Path | None) -> None:
    """Writes the features of a run that saved none: one on a benchmark, or of the first release."""
    device = hardware.choose_device("auto")
    model = restore_model(run, device)
    source = restore_source(run, model, root, device)
    dataset = source.dataset
    table = read_predictions(run, dataset.split.images, dataset.pile_rows)
    pile = dataset.labels.numpy() < 0
    clusters, flags = dataset.labels.numpy().copy(), np.full(len(pile), "", object)
    clusters[pile], flags[pile] = table["cluster"], table["flag"]
    data = training_set(source, centres_only=not model.method.averages_views)
    features, frozen = (model.method.features(data, tail).half().cpu() for tail in (None, source.new_tail().to(device)))
    prediction = Prediction(clusters, np.ones(len(clusters)), flags, {}, None, features, frozen)
    save_features(run, dataset, prediction, run.cluster_names)
