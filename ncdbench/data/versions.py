"""Earlier versions of a user's file, in a hidden folder beside it."""

import re
import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path

FOLDER = ".ncdbench-versions"
STAMP = r"\d{8}-\d{6}-\d{6}"
LATEST, HOURS, DAYS = 10, 5, 5


def keep_version(path: Path) -> None:
    """Call it just before `path` is replaced, never before it is written in place: a hard link costs no time."""
    if not path.exists():
        return
    (folder := path.parent / FOLDER).mkdir(exist_ok=True)
    version = folder / f"{path.stem}.{datetime.now():%Y%m%d-%H%M%S-%f}{path.suffix}"
    try:
        version.hardlink_to(path)
    except OSError:  # a memory card's file system has no links
        shutil.copy2(path, version)
    versions = versions_of(path)
    for old in set(versions) - _worth_keeping(versions, len(path.stem) + 1):
        with suppress(OSError):
            old.unlink()


def versions_of(path: Path) -> list[Path]:
    """The oldest first."""
    name = re.compile(rf"{re.escape(path.stem)}\.{STAMP}{re.escape(path.suffix)}")
    return sorted(each for each in (path.parent / FOLDER).glob("*") if name.fullmatch(each.name))


def _worth_keeping(versions: list[Path], start: int) -> set[Path]:
    """The very first, the latest, and the first of each of the last hours and days of work."""
    wanted = {versions[0], *versions[-LATEST:]}
    for digits, count in ((len("YYYYMMDD-HH"), HOURS), (len("YYYYMMDD"), DAYS)):
        first = {version.name[start : start + digits]: version for version in reversed(versions)}
        wanted.update(list(first.values())[:count])
    return wanted
