"""The folder of an export: which files in it are ours to replace, and names that every system can open."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ncdbench import files
from ncdbench.data.walk import SYSTEM_NAME
from ncdbench.errors import UserError

EXPORT_LIST = ".ncdbench-export.json"
DEVICES = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def earlier_export(folder: Path) -> list[Path]:
    """The files that an earlier export left in `folder`. Anything else there is the user's, and stops this one."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--export needs a folder, and {folder} is a file.")
    found = [
        path
        for path in folder.rglob("*")
        if (path.is_symlink() or not path.is_dir()) and not any(map(_is_litter, path.relative_to(folder).parts))
    ]
    listed = _listing(folder) if found else {}
    for path in found:
        # An editor that saves over a link or a copy leaves a file of the user's under our name.
        if listed.get(path.relative_to(folder).as_posix()) not in (path.is_symlink(), _stamp(path)):
            raise UserError(f"--export would replace {folder}, but {path} is not from an export. Name a new folder.")
    return found


@contextmanager
def replacing(folder: Path, is_link: dict[str, bool]) -> Iterator[None]:
    """Clears an earlier export for the block, which writes the files of `is_link`."""
    earlier = earlier_export(folder)
    for path in earlier:
        path.unlink()
    for place in {path.parent for path in earlier} - {folder}:
        if all(path.name == ".DS_Store" or SYSTEM_NAME.fullmatch(path.name) for path in place.iterdir()):
            shutil.rmtree(place)
    files.mark_as_output(folder)
    files.write_json(folder / EXPORT_LIST, is_link)  # first, so that an export which is cut short can be replaced
    for place in {(folder / name).parent for name in is_link}:
        place.mkdir(exist_ok=True)
    yield
    files.write_json(folder / EXPORT_LIST, {name: _stamp(folder / name) for name in is_link})


def _is_litter(name: str) -> bool:
    """What file managers leave in any folder that they show."""
    return name.startswith(".") or bool(SYSTEM_NAME.fullmatch(name))


def _stamp(path: Path) -> bool | list[int]:
    return path.is_symlink() or [path.stat().st_size, path.stat().st_mtime_ns]


def _listing(folder: Path) -> dict[str, bool | list[int]]:
    path = folder / EXPORT_LIST
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{path} is damaged, so your own files cannot be told apart. Delete {folder}, or name a new folder."
        ) from error


def portable(name: str) -> str:
    """A name that Windows can open too, and that no listing takes for a hidden or a system file."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).strip(". ") or "_"
    return f"_{name}" if DEVICES.match(name) or _is_litter(name) else name


def distinct(names: Iterable[str]) -> list[str]:
    """Numbers the names that would collide, also on a disk that ignores letter case."""
    last_number: dict[str, int] = {}
    result = []
    for name in names:
        path, candidate = Path(name), name
        while candidate.casefold() in last_number:
            last_number[name.casefold()] += 1
            candidate = path.with_stem(f"{path.stem}-{last_number[name.casefold()]}").as_posix()
        last_number[candidate.casefold()] = 1
        result.append(candidate)
    return result
