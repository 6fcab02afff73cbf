"""Where the labels file of some data lies."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ncdbench import files
from ncdbench.console import warn
from ncdbench.data.labels_file import Entry, LabelsFile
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
        entries = _entries_in(path)
        marks = {entry.fingerprint for entry in entries if entry.fingerprint}
        shared = len(marks.intersection(fingerprints())) if marks else 0
        # Several folders may have written to the plain name, and each must find its rows.
        if 2 * shared > len(marks) or (shared and path.name == LABELS_FILE):
            return path
        if path.name == LABELS_FILE:
            made = sorted(earlier())
            users = {source for time, source in made if time <= path.stat().st_mtime_ns} or {s for _, s in made[:1]}
            if users <= {data.resolve()}:
                return path
            is_doubtful = data.resolve() in users or not all(source.exists() for source in users)
            if is_doubtful and any(entry.label and not entry.fingerprint for entry in entries):
                warn(
                    f"{path} may belong to other data of the same name, so it is not read. "
                    f"If it is this data's, add --labels {path}"
                )
    return own


def _entries_in(path: Path) -> list[Entry]:
    with suppress(UserError):  # if it is this data's file, the reading that follows says what is wrong with it
        return LabelsFile.read(path).entries()
    return []
