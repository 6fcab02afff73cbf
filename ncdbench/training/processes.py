"""One run over several processes, as `torchrun` starts them.

Each process runs the backbone on its share of a batch. Features are then gathered, so heads and losses see the
global batch and a method needs no code of its own for this.
"""

import atexit
import io
import os
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from ncdbench.console import stderr

Value = TypeVar("Value")


def join(device: torch.device) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        # The others wait while the first downloads data or stores views, which can take hours.
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=1))
        atexit.register(dist.destroy_process_group)
        if not is_first():  # it would repeat each note and question, and draw over the progress bar
            stderr.quiet, sys.stdin = True, io.StringIO()


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def is_first() -> bool:
    return count() == 1 or dist.get_rank() == 0


def share(images: int) -> slice:
    rank = dist.get_rank() if count() > 1 else 0
    return slice(images * rank // count(), images * (rank + 1) // count())


def gather(features: Tensor, images: int) -> Tensor:
    """Joins every process's (view, its images, channel) features."""
    if count() == 1:
        return features
    mine = share(images)
    padded = F.pad(features, (0, 0, mine.start, images - mine.stop))
    joined = padded.detach().clone()
    dist.all_reduce(joined)
    # DistributedDataParallel averages gradients, but the shares' gradients must add up.
    return joined + count() * (padded - padded.detach())


def from_first(compute: Callable[[], Value]) -> Value:
    """Runs `compute` in the first process only, and gives its value to all."""
    box: list[Any] = [compute() if is_first() else None]
    if count() > 1:
        dist.broadcast_object_list(box)
    return box[0]


def from_all(value: Value) -> list[Value]:
    """Every process's value, in their order."""
    values = [value] * count()
    if count() > 1:
        dist.all_gather_object(values, value)
    return values
