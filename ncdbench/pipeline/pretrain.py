"""Pretraining on the labelled images, shared by all methods whose pretraining is the same."""

import time
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from ncdbench.config.options import PretrainOptions
from ncdbench.config.request import resolve_request
from ncdbench.config.resolve import PRETRAIN, Pretraining, flat_pretraining, resolve_pretraining, warn_of_unused
from ncdbench.console import warn
from ncdbench.errors import UserError
from ncdbench.keywords import called_with
from ncdbench.methods.base import KnownModel
from ncdbench.methods.pretraining import Rotation, Supervised
from ncdbench.models.backbone import train_last_stage_only
from ncdbench.pipeline.load import Inputs, load
from ncdbench.pipeline.pretraining_rate import choice_of, new_supervised, rate_scores, with_best_rate
from ncdbench.pipeline.stage import claim, common_keys
from ncdbench.pipeline.task import task_of, training_set
from ncdbench.records.folder import PretrainFolder
from ncdbench.records.stages import PretrainRecord
from ncdbench.training import processes
from ncdbench.training.checkpoints import load_state, read_tensors, save_tensors, trained_state
from ncdbench.training.loop import train
from ncdbench.training.schedule import Schedule


@called_with(PretrainOptions)
def pretrain(options: PretrainOptions) -> dict[str, Any]:
    """Pretrains as `method` would, by default as `discover` does, and returns pretrain.json."""
    if options.pretrain_epochs is None:  # this command has no other epochs
        options = replace(options, pretrain_epochs=options.epochs)
    request = resolve_request(options, options.method or "refine")
    misplaced = {each.name for each in fields(Schedule) if each.name != "epochs"} & request.values.keys()
    for key in sorted(key for key in misplaced if PRETRAIN + key not in request.values):
        warn(f"--set {key} applies to discovery. For this command, use --set {PRETRAIN}{key}.")
    inputs = load(options.data, request)
    context = inputs.recipe.context(known=len(inputs.dataset.known_classes))
    if not context.can_pretrain:
        raise UserError("Pretraining needs labelled images, and several views of each. `discover` runs without it.")
    config = resolve_pretraining(request.kind, context, inputs.recipe.backbone, request.values)
    warn_of_unused(options, {*flat_pretraining(config), *inputs.recipe.settings_used(), *misplaced}, "pretraining")
    return _pretrained(inputs, config, options.force).as_dict()


def pretraining_folder(inputs: Inputs, config: Pretraining) -> PretrainFolder:
    return PretrainFolder(inputs.identity.folder("pretrain", flat_pretraining(config)))


def chosen_rate(inputs: Inputs, config: Pretraining) -> float | None:
    """The backbone's rate in a finished pretraining, if that chose it."""
    return pretraining_folder(inputs, config).read().chosen_rate if config.backbone_lr == "auto" else None


def rotation_schedule(config: Pretraining) -> Schedule:
    return Schedule(epochs=config.rotation_epochs, batch_size=64, weight_decay=5e-4, sampler="shuffle")


def known_model(inputs: Inputs, config: Pretraining, force: bool = False) -> KnownModel:
    """The model of the known classes, trained first if no run has done so. On the host, where methods are built."""
    _pretrained(inputs, config, force)
    model = KnownModel(inputs.source.new_tail(), inputs.source.width, len(inputs.dataset.known_classes))
    load_state(model, read_tensors(pretraining_folder(inputs, config).weights_file)[0])
    if config.rotation_epochs:
        train_last_stage_only(model.encoder)
    return model


class Trained(NamedTuple):
    model: Supervised
    history: list[dict[str, float]]
    seconds: float
    choice: dict[str, Any]  # what the record says of a rate that was chosen


def _pretrained(inputs: Inputs, config: Pretraining, force: bool) -> PretrainRecord:
    folder = pretraining_folder(inputs, config)
    with claim(folder, force) as is_due:
        trained = _train(inputs, config, folder) if is_due else None
        if trained and processes.is_first():
            save_tensors(folder.weights_file, trained_state(trained.model))
            folder.write_history(trained.history)
            record = PretrainRecord(
                **common_keys(folder, inputs.identity, inputs.source.device),
                config=inputs.identity.recipe | flat_pretraining(config),
                loss=trained.history[-1]["loss"] if trained.history else None,
                seconds=round(trained.seconds, 2),
                **trained.choice,
            )
            folder.finish(record)
    return processes.from_first(folder.read)


def _train(inputs: Inputs, config: Pretraining, folder: PretrainFolder) -> Trained:
    source, dataset = inputs.source, inputs.dataset
    task = task_of(source, len(dataset.known_classes), inputs.identity.seed)
    needs_pile = config.rotation_epochs or dataset.is_benchmark  # a benchmark's views are needed next anyway
    rows = source.rows_to_fit() if source.most_trained else np.arange(len(dataset.labels))
    labelled = rows[dataset.labels.numpy()[rows] >= 0]
    data = training_set(source, rows if needs_pile else labelled)
    began, choice = time.monotonic(), {}
    if config.backbone_lr == "auto":
        scores = rate_scores(source, training_set(source, labelled), config, task, folder)
        config = with_best_rate(config, scores)
        choice = choice_of(config, scores)
    choosing = time.monotonic() - began
    model = new_supervised(source, config, task)
    rotating = 0.0
    if config.rotation_epochs:
        rotation = Rotation(None, task, model.encoder).to(source.device)
        checkpoint = folder.checkpoint_file("rotation-checkpoint.safetensors")
        _, rotating = train(rotation, data, rotation_schedule(config), checkpoint, "Rotations")
        train_last_stage_only(model.encoder)
    checkpoint = folder.checkpoint_file("checkpoint.safetensors")
    history, seconds = train(model, data, config, checkpoint, "Pretraining", PRETRAIN)
    return Trained(model, history, choosing + rotating + seconds, choice)
