"""A stage is done once, by one process at a time."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from platform import python_version
from typing import Any

import torch

from ncdbench import __version__
from ncdbench.config.identity import Identity
from ncdbench.records.folder import StageFolder
from ncdbench.records.upgrade import FORMAT
from ncdbench.training import hardware, processes


@contextmanager
def claim(folder: StageFolder[Any], force: bool) -> Iterator[bool]:
    """Yields whether the stage is still to be done, and keeps other runs out of its folder meanwhile.

    The processes of a `torchrun` all get the same answer. They train together, and the first writes the files.
    """
    with ExitStack() as stack, hardware.explaining_memory():
        if processes.is_first() and (force or not folder.is_finished):
            stack.enter_context(folder.locked())
            if force:
                folder.forget()
        yield not processes.from_first(lambda: folder.is_finished)


class Stopwatch:
    def __init__(self, *stages: str) -> None:
        self.seconds = dict.fromkeys(stages, 0.0)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.seconds[stage] += time.monotonic() - began


def common_keys(folder: StageFolder[Any], identity: Identity, device: torch.device) -> dict[str, Any]:
    """What the record of every stage says."""
    libraries = {name: version(name) for name in ("torch", "timm", "numpy", "scikit-learn", "pillow")}
    return {
        "format": FORMAT,
        "run": str(folder.path),
        "data": identity.data,
        "setting": identity.setting,
        "seed": identity.seed,
        "digests": identity.digests,
        "versions": {"ncdbench": __version__, "python": python_version(), **libraries},
        "device": device.type,
        "hardware": hardware.describe(device),
        "processes": processes.count(),
    }
