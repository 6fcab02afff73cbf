"""A finished run, opened again."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch

from ncdbench.errors import UserError
from ncdbench.methods.base import KnownModel, Method
from ncdbench.models.backbone import Backbone, load_backbone
from ncdbench.models.catalogue import BACKBONES
from ncdbench.plugins import METHODS
from ncdbench.runs.config import build
from ncdbench.runs.stage import Record, read_record
from ncdbench.training.checkpoints import load_state, read_tensors
from ncdbench.training.data import Task


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    result: Record
    origin: Record  # config.json, which says where the data and the backbone lay
    split: Record
    backbone: Backbone
    backbone_source: str
    method: Method


def open_run(run: str | Path, device: torch.device, backbone_file: str | Path | None = None) -> FinishedRun:
    folder = Path(run).parent if Path(run).name == "result.json" else Path(run)
    if not (folder / "result.json").is_file():
        inside = next(folder.glob("*/*/result.json"), None) or next(folder.glob("*/result.json"), None)
        fix = f"Name one run, such as {inside.parent}." if inside else "Give the folder that `discover` printed."
        raise UserError(f"{folder} is not a finished run: it has no result.json. {fix}")
    result = read_record(folder / "result.json")
    if lacking := [
        name for name in ("config.json", "split.json", "weights.safetensors") if not (folder / name).exists()
    ]:
        raise UserError(f"{folder} lacks {' and '.join(lacking)}. Copy the run's whole folder.")
    origin, split = (json.loads((folder / name).read_bytes()) for name in ("config.json", "split.json"))
    config = result["config"]
    source = str(backbone_file or (config["backbone"] if config["backbone"] in BACKBONES else origin["backbone"]))
    if not backbone_file and Path(source).is_absolute() and not Path(source).exists():
        raise UserError(f"This run started from {source}, which is gone. Say where it is now with --backbone.")
    backbone = load_backbone(
        source, image_size=config["image_size"], architecture=origin["architecture"], dataset=split["dataset"]
    )
    if backbone.digest != result["digests"]["weights"]:
        raise UserError(f"{source} no longer holds the weights that this run started from. Give them with --backbone.")

    kind: type[Method] = METHODS.load(result["method"])
    task = Task(result["setting"], len(split["known_classes"]), result["k"]["classes"], backbone.shapes()[1])
    pretrained = KnownModel(backbone.new_tail(), task.width, task.known) if "pretrain_epochs" in config else None
    method = kind(build(kind.Config, config), task, backbone.new_tail(), pretrained)
    load_state(method, read_tensors(folder / "weights.safetensors")[0])
    return FinishedRun(folder, result, origin, split, backbone, source, method.to(device).eval())
