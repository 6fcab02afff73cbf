"""Weights and optimiser state, as safetensors."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ncdbench.errors import UserError
from ncdbench.files import atomic


def trained_state(model: nn.Module) -> dict[str, Tensor]:
    """Buffers and trainable parameters. Frozen ones come back from the backbone's own weights."""
    frozen = {name for name, value in model.named_parameters(remove_duplicate=False) if not value.requires_grad}
    return {name: value for name, value in model.state_dict().items() if name not in frozen}


def load_state(model: nn.Module, state: dict[str, Tensor]) -> None:
    if differing := state.keys() ^ trained_state(model).keys():
        raise UserError(f"The saved weights do not fit the model; they differ in {', '.join(sorted(differing))}.")
    for name, buffer in model.named_buffers():
        if name in state:  # memories and centres get their size while training
            buffer.resize_(state[name].shape)
    model.load_state_dict(state, strict=False)


def save_tensors(path: Path, tensors: dict[str, Tensor], notes: Any = None) -> None:
    copies = {
        name: value.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, value in tensors.items()
    }
    with atomic(path) as partial:
        # save_file would make the file private to this user, and raise no OSError on a full disk.
        partial.write_bytes(save(copies, {"notes": json.dumps(notes)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            # Copies, since Windows cannot replace a file that a tensor still maps.
            return {name: file.get_tensor(name).clone() for name in names}, json.loads(file.metadata()["notes"])
    except (SafetensorError, OSError) as error:
        raise UserError(f"Cannot read {path}: {error}. Delete the folder {path.parent} to train it again.") from error


def save_checkpoint(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer, notes: Any) -> None:
    tensors = {f"model/{name}": value for name, value in trained_state(model).items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    save_tensors(path, tensors, notes)


def load_checkpoint(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> Any:
    tensors, notes = read_tensors(path)
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        owner, name = key.split("/")
        parts.setdefault(owner, {})[name] = value
    load_state(model, parts.pop("model"))
    optimizer.load_state_dict(
        {**optimizer.state_dict(), "state": {int(index): state for index, state in parts.items()}}
    )
    for parameter, state in optimizer.state.items():  # fused optimisers need the parameter's memory layout
        state.update({name: torch.empty_like(parameter).copy_(value) for name, value in state.items() if value.ndim})
    return notes
