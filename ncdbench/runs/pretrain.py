"""Training on the labelled images, shared by all methods whose pretraining is the same."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ncdbench import files
from ncdbench.console import warn
from ncdbench.methods.base import KnownModel, Method
from ncdbench.methods.pretraining import Rotation, Supervised
from ncdbench.models.networks import train_last_stage_only
from ncdbench.plugins import METHODS
from ncdbench.runs.config import PRETRAIN, Pretraining, flat_pretraining, given_values, resolve_pretraining
from ncdbench.runs.options import RunOptions
from ncdbench.runs.stage import Record, once, provenance
from ncdbench.runs.workspace import Workspace
from ncdbench.training.checkpoints import load_state, read_tensors, save_tensors, trained_state
from ncdbench.training.loop import seed_everything, train
from ncdbench.training.schedule import Schedule


def pretrain(data: str | Path, *, method: str | None = None, **options: Any) -> Record:
    """Pretrains as `method` would, by default UNO in NCD and the AKT method in GCD. Returns pretrain.json."""
    run = RunOptions(**options)
    if run.pretrain_epochs is None:  # this command has no other epochs
        run = replace(run, pretrain_epochs=run.epochs)
    name = METHODS.check(method or ("ours-akt" if run.setting == "gcd" else "uno"))
    kind: type[Method] = METHODS.load(name)
    given = given_values(run, kind)
    for key in (field.name for field in fields(Schedule) if field.name != "epochs"):
        if key in given and PRETRAIN + key not in given:
            warn(f"--set {key} applies to discovery. For this command, use --set {PRETRAIN}{key}.")
    space = Workspace(data, run, given, kind.published_setting or "gcd")
    return pretrained_record(space, resolve_pretraining(name, kind, space.context, space.backbone.name, space.given))


def pretrained_record(space: Workspace, config: Pretraining) -> Record:
    flat = flat_pretraining(config)
    folder = space.folder("pretrain", flat)

    def work() -> Callable[[], Record]:
        task, data = space.task(len(space.known_classes)), space.training_set
        seed_everything(task.seed, 4)
        encoder = space.backbone.new_tail()
        model = Supervised(config.from_means, task, encoder).to(space.device)
        seconds = 0.0
        if config.rotation_epochs:
            schedule = Schedule(epochs=config.rotation_epochs, batch_size=64, weight_decay=5e-4, sampler="shuffle")
            rotation = Rotation(None, task, encoder).to(space.device)
            _, seconds = train(rotation, data, schedule, folder / "rotation-checkpoint.safetensors", "Rotations")
            train_last_stage_only(encoder)
        history, supervised = train(model, data, config, folder / "checkpoint.safetensors", "Pretraining", PRETRAIN)

        def write() -> Record:
            save_tensors(folder / "weights.safetensors", trained_state(model))
            files.write_csv(folder / "history.csv", pd.DataFrame(history))
            return {
                "data": space.definition["name"],
                "setting": space.setting,
                "seed": task.seed,
                "config": space.recipe | flat,
                "digests": space.digests,
                "loss": history[-1]["loss"] if history else None,
                "seconds": round(seconds + supervised, 2),
                **provenance(space.device),
            }

        return write

    return once(folder / "pretrain.json", work) | {"run": str(folder)}


def pretrained_model(space: Workspace, config: Pretraining) -> KnownModel:
    weights = Path(pretrained_record(space, config)["run"]) / "weights.safetensors"
    model = KnownModel(space.backbone.new_tail(), space.width, len(space.known_classes))
    load_state(model, read_tensors(weights)[0])
    if config.rotation_epochs:
        train_last_stage_only(model.encoder)
    return model.to(space.device)
