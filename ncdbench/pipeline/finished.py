"""A finished run, opened again."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch
from torch import nn

from ncdbench.config.recipe import FEATURES
from ncdbench.config.resolve import build
from ncdbench.errors import UserError
from ncdbench.inputs.arrays import feature_tail
from ncdbench.methods.base import KnownModel, Method
from ncdbench.models.backbone import Backbone, load_backbone
from ncdbench.models.catalogue import BACKBONES
from ncdbench.pipeline.predictions import cluster_names
from ncdbench.pipeline.stage import Record
from ncdbench.plugins import METHODS
from ncdbench.records import Result, read_record
from ncdbench.training.checkpoints import load_state, read_tensors
from ncdbench.training.data import Task


@dataclass(frozen=True)
class RunFiles:
    folder: Path
    result: Result
    origin: Record  # config.json, which says where the data and the backbone lay
    split: Record

    @property
    def cluster_names(self) -> list[str]:
        return self.result.get("names") or cluster_names(self.split["known_classes"], self.result["k"]["classes"])

    @property
    def is_on_features(self) -> bool:
        return self.result["config"]["backbone"] == FEATURES


@dataclass(frozen=True)
class FinishedRun(RunFiles):
    backbone: Backbone | None  # None for a run on features
    backbone_source: str
    method: Method
    new_tail: Callable[[], nn.Module] = nn.Identity  # gives the tail as it was before any training


def read_run(run: str | Path) -> RunFiles:
    folder = Path(run).parent if Path(run).name in ("result.json", "predictions.csv") else Path(run)
    if not (folder / "result.json").is_file():
        inside = next(folder.glob("*/*/result.json"), None) or next(folder.glob("*/result.json"), None)
        fix = f"Name one run, such as {inside.parent}." if inside else "Give the folder that `discover` printed."
        raise UserError(f"{folder} is not a finished run: it has no result.json. {fix}")
    result = cast(Result, read_record(folder / "result.json"))
    if lacking := [
        name for name in ("config.json", "split.json", "weights.safetensors") if not (folder / name).exists()
    ]:
        raise UserError(f"{folder} lacks {' and '.join(lacking)}. Copy the run's whole folder.")
    origin, split = (json.loads((folder / name).read_bytes()) for name in ("config.json", "split.json"))
    return RunFiles(folder, result, origin, split)


def open_run(run: str | Path, device: torch.device, backbone_file: str | Path | None = None) -> FinishedRun:
    stored = read_run(run)
    result, config = stored.result, stored.result["config"]
    backbone, source = (None, FEATURES) if stored.is_on_features else _backbone(stored, backbone_file)
    width = backbone.shapes()[1] if backbone else stored.origin["width"]

    def new_tail() -> nn.Module:
        return backbone.new_tail() if backbone and config["views"] else feature_tail(width, config["views"] + 1)

    kind: type[Method] = METHODS.load(result["method"])
    task = Task(result["setting"], len(stored.split["known_classes"]), result["k"]["classes"], width)
    pretrained = KnownModel(new_tail(), task.width, task.known) if "pretrain_epochs" in config else None
    method = kind(build(kind.Config, config), task, new_tail(), pretrained)
    load_state(method, read_tensors(stored.folder / "weights.safetensors")[0])
    return FinishedRun(
        stored.folder, result, stored.origin, stored.split, backbone, source, method.to(device).eval(), new_tail
    )


def _backbone(run: RunFiles, file: str | Path | None) -> tuple[Backbone, str]:
    config = run.result["config"]
    source = str(file or (config["backbone"] if config["backbone"] in BACKBONES else run.origin["backbone"]))
    if not file and Path(source).is_absolute() and not Path(source).exists():
        raise UserError(f"This run started from {source}, which is gone. Say where it is now with --backbone.")
    for corrected in (True, False):  # a run of an earlier release gets the network that it was made with
        backbone = load_backbone(
            source,
            image_size=config["image_size"],
            architecture=run.origin["architecture"],
            dataset=run.split["dataset"],
            blocks=config.get("trained_blocks", 1),
            corrected=corrected,
        )
        if backbone.digest == run.result["digests"]["weights"]:
            return backbone, source
    raise UserError(f"{source} no longer holds the weights that this run started from. Give them with --backbone.")
