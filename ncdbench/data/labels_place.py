"""Where the labels file of some data lies."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ncdbench import files
from ncdbench.console import warn
from ncdbench.data.labels_file import LabelsFile
from ncdbench.data.walk import LABELS_FILE
from ncdbench.errors import UserError

STEM = Path(LABELS_FILE).stem


def default_place(photos: Path, apart: Path) -> Path:
    """Beside the photos, or `apart` if they are read-only, or were when the file was begun."""
    beside = photos / LABELS_FILE
    if files.is_writable(photos):
        return apart if apart.exists() and not beside.exists() else beside
    return beside if beside.exists() and not apart.exists() else apart


def place_apart(
    runs: Path,
    data: Path,
    fingerprints: Callable[[], Collection[int]],
    earlier: Callable[[], Iterable[tuple[int, Path]]],
) -> Path:
    """The file among the `runs` for this `data`, whose last name other data may share.

    It is named after the data's whole path. A file under another name is the data's if its photos are: the data has
    moved, or the file has the plain name. `earlier` gives the time and the data of each run there.
    """
    own = runs / f"{STEM}-{files.digest(str(data.resolve()))[:8]}.csv"
    if own.exists():
        return own
    for path in sorted(runs.glob(f"{STEM}*.csv")):
        marks = _fingerprints_in(path)
        if marks and (photos := fingerprints()):
            shared = sum(mark in photos for mark in marks)
            # Several folders may have written to the plain name, and each must find its rows.
            if 2 * shared > len(marks) or (shared and path.name == LABELS_FILE):
                return path
        elif path.name == LABELS_FILE:
            made = sorted(earlier())
            users = {source for time, source in made if time <= path.stat().st_mtime_ns} or {s for _, s in made[:1]}
            if users <= {data.resolve()}:
                return path
            if data.resolve() in users or not all(source.exists() for source in users):
                warn(
                    f"{path} may belong to other data of the same name, so it is not read. "
                    f"If it is this data's, add --labels {path}"
                )
    return own


def _fingerprints_in(path: Path) -> set[int]:
    with suppress(UserError):  # if it is this data's file, the reading that follows says what is wrong with it
        return {entry.fingerprint for entry in LabelsFile.read(path).entries() if entry.fingerprint}
    return set()
