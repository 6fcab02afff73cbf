"""Listing the pictures under a folder, in the same order on every machine."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ncdbench.console import note
from ncdbench.data.decode import SUFFIXES
from ncdbench.data.table import composed, some
from ncdbench.errors import UserError
from ncdbench.files import OUTPUT_MARK

SYSTEM_NAMES = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "$recycle.bin", "icon\r"}
_PICTURE_ENDINGS = tuple(SUFFIXES)


def is_picture(name: str) -> bool:
    return name.lower().endswith(_PICTURE_ENDINGS)


def entries(folder: Path) -> list[os.DirEntry]:
    """What a folder holds, sorted, without hidden and system files."""
    try:
        with os.scandir(folder) as scan:
            kept = [e for e in scan if not e.name.startswith(".") and e.name.lower() not in SYSTEM_NAMES]
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}.") from error
    return sorted(kept, key=lambda entry: composed(entry.name))


def is_folder(entry: os.DirEntry) -> bool:
    # DirEntry.is_dir raises on a link to itself.
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder) if is_folder(entry)]


def is_output(folder: Path) -> bool:
    return os.path.exists(folder / OUTPUT_MARK)  # noqa: PTH110 (Path.exists raises in a folder that is shut)


def pictures(folder: Path, prefix: str, others: Counter[str], above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Each picture's path after `prefix`, at any depth. Other files are counted in `others` by suffix."""
    real = folder.resolve()
    if any(parent.is_relative_to(real) for parent in above):  # a link back up would never end
        return
    for entry in entries(folder):
        if is_folder(entry):
            if not is_output(folder / entry.name):
                yield from pictures(folder / entry.name, f"{prefix}{entry.name}/", others, (*above, real))
        elif is_picture(entry.name):
            yield prefix + entry.name
        else:
            others[Path(entry.name).suffix.lower() or "without a suffix"] += 1


def note_others(others: Counter[str]) -> None:
    if others:
        kinds = some(f"{count} {suffix}" for suffix, count in others.most_common())
        note(f"Left out files that are not in a known picture format: {kinds}")
