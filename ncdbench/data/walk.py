"""Listing the pictures under a folder, in the same order on every machine."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ncdbench.class_names import some
from ncdbench.console import note, warn
from ncdbench.data import placeholders
from ncdbench.data.decode import SUFFIXES
from ncdbench.data.table import composed
from ncdbench.errors import UserError
from ncdbench.files import OUTPUT_MARK

LABELS_FILE = "ncdbench-labels.csv"  # the user's labels for the folder in which it lies
# What systems, file servers and their backups leave among the photos. Names that start with a dot are hidden anyway.
SYSTEM_NAME = re.compile(
    r"(eh)?thumbs(_vista)?\.db|desktop\.ini|icon\r|__macosx|__pycache__|lost\+found|found\.\d{3}"
    r"|\$?recycle\.bin|recycler|system volume information|dfsrprivate|@gmt-[\d.-]+"  # Windows
    r"|[#@~](recycle|recycle[ _-]?bin|trash|snapshots?)|@recently-snapshot|@sharesnap"  # Synology, QNAP, NetApp
    r"|@eadir|@__thumb|@tmp|@transcode|@synologydrive|network trash folder|temporary items|trashbox",
    re.IGNORECASE,
)
IN_CLOUD = "in the cloud"  # counted among the suffixes of other files
_PICTURE_ENDINGS = tuple(SUFFIXES)


def is_picture(name: str) -> bool:
    return name.lower().endswith(_PICTURE_ENDINGS)


def entries(folder: Path) -> list[os.DirEntry]:
    """What a folder holds, sorted, without hidden and system files."""
    return [entry for entry in _everything(folder) if not is_litter(entry.name)]


def is_litter(name: str) -> bool:
    """Whether a file is hidden, or is what systems and file managers leave in any folder."""
    return name.startswith(".") or bool(SYSTEM_NAME.fullmatch(name))


def _everything(folder: Path) -> list[os.DirEntry]:
    try:
        with os.scandir(folder) as scan:
            return sorted(scan, key=lambda entry: composed(entry.name))
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}.") from error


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
    for entry in _everything(folder):
        if (absent := placeholders.stands_for(entry.name)) and is_picture(absent) and not is_litter(absent):
            others.update([] if (folder / absent).exists() else [IN_CLOUD])
        elif is_litter(entry.name):
            continue
        elif is_folder(entry):
            if not is_output(folder / entry.name):
                yield from pictures(folder / entry.name, f"{prefix}{entry.name}/", others, (*above, real))
        elif is_picture(entry.name):
            yield prefix + entry.name
        elif entry.name.endswith(placeholders.FOLDER_STUB):
            others[IN_CLOUD] += 1
        elif not entry.name.startswith(LABELS_FILE):
            others[Path(entry.name).suffix.lower() or "without a suffix"] += 1


class Spellings:
    """Finds a file whose accents the disk stores in another Unicode form than a list does."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, name: str) -> str:
        """`name` as the disk spells it, or unchanged if no such file is there."""
        if name.isascii() or os.path.lexists(self.folder / name):
            return name
        found = Path()
        for part in Path(name).parts:
            found /= self._listing(self.folder / found).get(composed(part), part)
        return found.as_posix() if os.path.lexists(self.folder / found) else name

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            self._listings[folder] = {}
            with suppress(OSError, ValueError):
                self._listings[folder] = {composed(path.name): path.name for path in folder.iterdir()}
        return self._listings[folder]


def note_others(others: Counter[str]) -> None:
    if count := others[IN_CLOUD]:
        warn(
            f"{count} photos are left out, since their cloud drive, such as iCloud, has not downloaded them. "
            f"To get them, {placeholders.ADVICE}, and run again."
        )
    if kinds := [f"{count} {suffix}" for suffix, count in others.most_common() if suffix != IN_CLOUD]:
        note(f"Left out files that are not in a known picture format: {some(kinds)}")
