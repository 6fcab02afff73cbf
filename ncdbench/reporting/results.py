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
NOT_A_RUN = re.compile(r"(pretrain|estimate)-[0-9a-f]+")


def read_results(places: Iterable[Path]) -> tuple[dict[Path, Result], dict[Path, str]]:
    """The results in these files and folders, and the reason for each one that was skipped."""
    results: dict[Path, Result] = {}
    skipped: dict[Path, str] = {}
    for path in _result_files(places, skipped):
        try:
            results[path] = _checked(parse_record(Result, path.read_bytes()))
        except ValueError as error:
            skipped[path] = f"not a result that this version reads ({error})"
        except OSError as error:
            skipped[path] = f"cannot be read ({error.strerror})"
    return results, skipped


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
