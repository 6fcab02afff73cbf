"""ONNX Runtime without its telemetry, and networks in its format."""

import os
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn


def quiet_runtime() -> ModuleType:
    """The only way to import it: the official builds report to Microsoft from the moment that they start."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a runtime that the caller has started, and for older ones on Windows
    return onnxruntime


def save_as_onnx(network: nn.Module, path: Path, *examples: Tensor, **options: Any) -> None:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.cpu(), examples, path, dynamo=False, **options)
