"""Training on the labelled images, shared by all methods whose pretraining is the same."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from ncdbench import files
from ncdbench.compatibility import moved
from ncdbench.config.identity import Identity
from ncdbench.config.options import PretrainOptions
from ncdbench.config.resolve import (
    PRETRAIN,
    Pretraining,
    flat_pretraining,
    given_values,
    method_of,
    resolve_pretraining,
    warn_of_unused,
)
from ncdbench.console import warn
from ncdbench.errors import UserError
from ncdbench.inputs.source import Source
from ncdbench.keywords import called_with
from ncdbench.methods.base import KnownModel
from ncdbench.methods.pretraining import Rotation, Supervised
from ncdbench.models.networks import train_last_stage_only
from ncdbench.pipeline.opening import open_source
from ncdbench.pipeline.stage import Record, once, provenance
from ncdbench.pipeline.task import task_of, training_set
from ncdbench.records import PretrainRecord
from ncdbench.training.checkpoints import load_state, read_tensors, save_tensors, trained_state
from ncdbench.training.loop import seed_everything, train
from ncdbench.training.schedule import Schedule

__getattr__ = moved(__name__, "ncdbench.pipeline.workspace", "pretrained_record", "pretrained_model")


@called_with(PretrainOptions)
def pretrain(options: PretrainOptions) -> PretrainRecord:
    """Pretrains as `method` would, by default as `discover` does, and returns pretrain.json."""
    if options.pretrain_epochs is None:  # this command has no other epochs
        options = replace(options, pretrain_epochs=options.epochs)
    name, kind = method_of(options.method or "refine")
    given = given_values(options, kind)
    misplaced = {each.name for each in fields(Schedule) if each.name != "epochs"} & given.keys()
    for key in sorted(key for key in misplaced if PRETRAIN + key not in given):
        warn(f"--set {key} applies to discovery. For this command, use --set {PRETRAIN}{key}.")
    source, recipe = open_source(options.data, options, given, kind.published_setting or "gcd")
    context = recipe.context(known=len(source.dataset.known_classes))
    if not context.can_pretrain:
        raise UserError("Pretraining needs labelled images, and several views of each. `discover` runs without it.")
    config = resolve_pretraining(name, kind, context, recipe.backbone, given)
    warn_of_unused(options, {*flat_pretraining(config), *recipe.settings_used(), *misplaced}, "pretraining")
    return pretraining_stage(source, Identity.of(source, recipe, options), config)


def pretraining_stage(source: Source, identity: Identity, config: Pretraining) -> PretrainRecord:
    flat = flat_pretraining(config)
    folder = identity.folder("pretrain", flat)

    def work() -> Callable[[], Record]:
        dataset = source.dataset
        task = task_of(source, len(dataset.known_classes), identity.seed)
        needs_pile = config.rotation_epochs or dataset.is_benchmark  # a benchmark's views are needed next anyway
        rows = source.working_rows if source.most_trained else np.arange(len(dataset.labels))
        data = training_set(source, rows if needs_pile else rows[dataset.labels.numpy()[rows] >= 0])
        seed_everything(task.seed, 4)
        encoder = source.new_tail()
        model = Supervised(config.from_means, task, encoder).to(source.device)
        seconds = 0.0
        if config.rotation_epochs:
            schedule = Schedule(epochs=config.rotation_epochs, batch_size=64, weight_decay=5e-4, sampler="shuffle")
            rotation = Rotation(None, task, encoder).to(source.device)
            _, seconds = train(rotation, data, schedule, folder / "rotation-checkpoint.safetensors", "Rotations")
            train_last_stage_only(encoder)
        history, supervised = train(model, data, config, folder / "checkpoint.safetensors", "Pretraining", PRETRAIN)

        def write() -> Record:
            save_tensors(folder / "weights.safetensors", trained_state(model))
            files.write_csv(folder / "history.csv", pd.DataFrame(history))
            return {
                "data": identity.data,
                "setting": identity.setting,
                "seed": task.seed,
                "config": identity.recipe | flat,
                "digests": identity.digests,
                "loss": history[-1]["loss"] if history else None,
                "seconds": round(seconds + supervised, 2),
                **provenance(source.device),
            }

        return write

    return cast(PretrainRecord, once(folder / "pretrain.json", work, force=identity.force) | {"run": str(folder)})


def known_model(source: Source, identity: Identity, config: Pretraining) -> KnownModel:
    weights = Path(pretraining_stage(source, identity, config)["run"]) / "weights.safetensors"
    model = KnownModel(source.new_tail(), source.width, len(source.dataset.known_classes))
    load_state(model, read_tensors(weights)[0])
    if config.rotation_epochs:
        train_last_stage_only(model.encoder)
    return model.to(source.device)
