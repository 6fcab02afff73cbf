"""Writing files so that a kill, a second process or a spreadsheet does them no harm."""

import errno
import hashlib
import json
import os
import platform
import shlex
import shutil
import stat
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs
from filelock import FileLock, Timeout

from ncdbench.console import note, warn
from ncdbench.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
OUTPUT_MARK = ".ncdbench-output"  # a folder with this file is never read as images
PAUSES = (0, 0.02, 0.1, 0.4)  # seconds before each try at a rename: a virus scanner holds a new file for a moment


def data_root(root: str | Path | None = None) -> Path:
    return Path(root or os.environ.get("NCDBENCH_DATA") or platformdirs.user_data_dir("ncdbench")).expanduser()


def cache_root() -> Path:
    return Path(os.environ.get("NCDBENCH_CACHE") or platformdirs.user_cache_dir("ncdbench")).expanduser()


def mark_as_output(folder: Path) -> None:
    """Keeps a run's figures and an export's links out of the next run, when they lie inside the data's folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARK).touch()


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, as on a full disk, does not say where it was going."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


class FileInUse(UserError):
    """Windows cannot replace a file that another program has open, and Excel keeps its tables open."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} is open in another program, or is protected. Close it and try again."


def replace(new: Path, path: Path) -> None:
    """Renames `new` to `path`, with the mode of the file that was there, or raises `FileInUse`."""
    with suppress(OSError):  # no file is there yet, or the disk knows no modes
        shutil.copymode(path, new)
    for pause in PAUSES:
        time.sleep(pause)
        try:
            new.replace(path)
            return
        except OSError as error:
            if not (isinstance(error, PermissionError) or error.errno == errno.EBUSY) or not path.is_file():
                raise
    with suppress(OSError):  # Windows would not delete it with a read-only mode
        new.chmod(new.stat().st_mode | stat.S_IWUSR)
    raise FileInUse(path)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary path that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:48]}.{os.getpid()}-{threading.get_native_id()}.partial")
    try:
        with naming(path):
            if path.exists():  # a private file's new content is private from its first byte
                partial.touch(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)
            yield partial
        replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds the lock file `path`, after waiting for any process that has it, and saying which that is."""
    lock, holder = FileLock(path), path.with_name(f"{path.name}.holder")
    try:
        lock.acquire(timeout=0.2)  # time enough for a new holder to leave its name
    except Timeout:
        note(f"Waiting for {_read_holder(holder)}, which holds {path}")
        lock.acquire()
    try:
        with suppress(OSError):  # the name is a courtesy, and must not stop the work
            holder.write_text(_this_process(), encoding="utf-8", errors="replace")
        yield
    finally:
        with suppress(OSError):
            holder.unlink()
        lock.release()


def _this_process() -> str:
    program = Path(sys.argv[0])
    command = shlex.join([program.parent.name if program.stem == "__main__" else program.name, *sys.argv[1:]])
    return f"process {os.getpid()} on {platform.node()} ({command[:200]})"


def _read_holder(holder: Path) -> str:
    with suppress(OSError):
        if name := holder.read_text(encoding="utf-8", errors="replace"):
            return name
    return "another process"


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def as_text(cell: Any) -> Any:
    """Puts an apostrophe before a string that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def csv_text(table: "pd.DataFrame") -> str:
    import pandas as pd

    # As objects, since pandas would make Arrow strings, which cannot hold a file's name that is in no encoding.
    safe = table.copy()
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            safe.isetitem(place, pd.Series(map(as_text, column), table.index, object))
    return safe.to_csv(index=False, header=list(map(as_text, table.columns)), lineterminator="\n")


def write_csv(path: Path, table: "pd.DataFrame") -> Path:
    """Writes a table of results and returns its place, which is beside `path` while a spreadsheet holds that open.

    Whoever reads such a table back must ask `current` for it.
    """
    text, waiting = csv_text(table), waiting_place(path)
    try:
        write_text(path, text)
    except FileInUse:
        write_text(waiting, text)
        warn(f"{path} is open in another program, so the new table is {waiting}.")
        return waiting
    if waiting.exists():
        waiting.unlink()
    return path


def current(path: Path) -> Path:
    """The place of what `write_csv` last wrote to `path`. A table that had to wait moves in, if it now can."""
    waiting = waiting_place(path)
    with suppress(FileInUse, OSError):
        # If the user has saved the open table since, it holds their edits.
        if not path.exists() or path.stat().st_mtime_ns <= waiting.stat().st_mtime_ns:
            replace(waiting, path)
    return waiting if waiting.exists() else path


def waiting_place(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.ncdbench-new")


def is_writable(folder: Path) -> bool:
    if sys.platform != "win32":
        return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)
    # There `access` ignores permissions, and the read-only attribute only marks a customised folder, such as Pictures.
    trial = folder / f".ncdbench-{uuid.uuid4().hex}"
    try:
        trial.touch()
        trial.unlink()
    except OSError:
        return False
    return True
