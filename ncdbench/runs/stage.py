"""A stage's folder: made once, by one process at a time, and finished when its record is there."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from ncdbench import __version__, files
from ncdbench.errors import UserError
from ncdbench.training import hardware, processes

FORMAT = 1
Record = dict[str, Any]


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        written_as = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged. Delete it to make it again.") from error
    if written_as != FORMAT:
        raise UserError(f"{path} has format {written_as}, from a later ncdbench. Upgrade to read it.")
    return record


def once(path: Path, work: Callable[[], Callable[[], Record]]) -> Record:
    """The record at `path`, made first if it is missing.

    Every process of a `torchrun` calls `work`. The first then calls what it returns, to write the stage's files.
    """
    with ExitStack() as stack:
        if processes.is_first() and not path.exists():
            files.mark_as_output(path.parent)
            stack.enter_context(files.locked(path.with_name(".lock")))
        if not processes.from_first(path.exists):
            write = work()
            if processes.is_first():
                files.write_json(path, {"format": FORMAT, **write()})
                for leftover in [
                    *path.parent.glob("*checkpoint.safetensors"),
                    *path.parent.glob(".*.partial"),
                ]:
                    leftover.unlink()
    return processes.from_first(lambda: read_record(path))


def provenance(device: Any) -> Record:
    libraries = {name: version(name) for name in ("torch", "timm", "numpy", "scikit-learn", "pillow")}
    return {
        "versions": {"ncdbench": __version__, "python": python_version(), **libraries},
        "device": device.type,
        "hardware": hardware.describe(device),
        "processes": processes.count(),
    }
