"""A stage's folder: made once, by one process at a time, and finished when its record is there."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from ncdbench import __version__, files
from ncdbench.records import FORMAT as FORMAT
from ncdbench.records import Provenance
from ncdbench.records import read_record as read_record
from ncdbench.training import hardware, processes

Record = dict[str, Any]


def once(path: Path, work: Callable[[], Callable[[], Mapping[str, Any]]], *, force: bool = False) -> Record:
    """The record at `path`, made first if it is missing, or made anew with `force`.

    Every process of a `torchrun` calls `work`. The first then calls what it returns, to write the stage's files.
    """
    with ExitStack() as stack:
        if processes.is_first() and (force or not path.exists()):
            files.mark_as_output(path.parent)
            stack.enter_context(files.locked(path.with_name(".lock")))
            if force:
                path.unlink(missing_ok=True)
                _remove_leftovers(path.parent)
        if not processes.from_first(path.exists):
            write = work()
            if processes.is_first():
                files.write_json(path, {"format": FORMAT, **write()})
                _remove_leftovers(path.parent)
    return processes.from_first(lambda: read_record(path))


def _remove_leftovers(folder: Path) -> None:
    for leftover in {*folder.glob("*checkpoint.*"), *folder.glob(".*.partial")}:
        leftover.unlink()


def provenance(device: Any) -> Provenance:
    libraries = {name: version(name) for name in ("torch", "timm", "numpy", "scikit-learn", "pillow")}
    return {
        "versions": {"ncdbench": __version__, "python": python_version(), **libraries},
        "device": device.type,
        "hardware": hardware.describe(device),
        "processes": processes.count(),
    }
