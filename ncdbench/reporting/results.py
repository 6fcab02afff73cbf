"""Finding result files and reading them. One that cannot be used is named, never fatal."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder
from ncdbench.records.reading import parse_record
from ncdbench.records.stages import Result
from ncdbench.reporting.papers import HEADINGS

TABULATED = {key for headings in HEADINGS.values() for key in headings}
MANY = ".jsonl"  # the suffix of a file with one result a line
NOT_A_RUN = re.compile(r"(pretrain|estimate)-[0-9a-f]+")


def read_results(places: Iterable[Path]) -> tuple[dict[Path, Result], dict[Path, str]]:
    """The results in these files and folders, the oldest first, and the reason for each one that was skipped.

    A record of a JSON Lines file goes by the name `FILE:LINE`.
    """
    skipped: dict[Path, str] = {}
    files = []
    for path in _result_files(places, skipped):
        try:
            files.append((path.stat().st_mtime_ns, path, path.read_bytes()))
        except OSError as error:
            skipped[path] = f"cannot be read ({error.strerror})"
    results: dict[Path, Result] = {}
    for _, path, content in sorted(files):
        read, faults = _parse(_records(path, content))
        results |= read
        # Another program's log is named once, and not for each of its lines.
        skipped |= faults if read else {path: next(iter(faults.values()), "empty")}
    return results, skipped


def _records(path: Path, content: bytes) -> dict[Path, bytes]:
    if path.suffix != MANY:
        return {path: content}
    return {Path(f"{path}:{number}"): line for number, line in enumerate(content.splitlines(), 1) if line.strip()}


def _parse(records: dict[Path, bytes]) -> tuple[dict[Path, Result], dict[Path, str]]:
    results, faults = {}, {}
    for name, text in records.items():
        try:
            results[name] = _checked(parse_record(Result, text))
        except ValueError as error:
            faults[name] = f"not a result that this version reads ({error})"
    return results, faults


def _checked(result: Result) -> Result:
    for key, value in result.metrics.items():
        if key in TABULATED and abs(value) > 1 + 1e-6:
            raise ValueError(f"{key} is {value}, which is not a fraction")
    return result


def _result_files(places: Iterable[Path], skipped: dict[Path, str]) -> Iterator[Path]:
    seen = set()

    def is_new(folder: Path, name: str) -> bool:
        """Links and overlapping arguments reach one place twice."""
        status = folder.stat()
        identity = status.st_dev, status.st_ino, name
        new = identity not in seen
        seen.add(identity)
        return new

    def unreadable(error: OSError) -> None:
        skipped[Path(error.filename)] = f"cannot be read ({error.strerror})"

    for place in places:
        if not place.exists():
            raise UserError(f"{place} does not exist. Give the folder that `ncdbench discover --out` wrote to.")
        if not place.is_dir():
            if is_new(place.parent, place.name):
                yield place
            continue
        # Runs are often linked in from a scratch disk.
        for name, subfolders, files in os.walk(place, onerror=unreadable, followlinks=True):
            folder = Path(name)
            subfolders.sort()
            if not is_new(folder, ""):
                subfolders.clear()
            elif RunFolder.RECORD in files:
                if is_new(folder, RunFolder.RECORD):
                    yield folder / RunFolder.RECORD
            elif RunFolder.ORIGIN in files and not NOT_A_RUN.fullmatch(folder.name):
                skipped[folder] = "unfinished; repeat its command to resume it"
            else:
                yield from (folder / file for file in files if file.endswith(MANY) and is_new(folder, file))
