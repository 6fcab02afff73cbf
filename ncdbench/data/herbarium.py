"""Herbarium 2019, from its resized archives."""

from pathlib import Path

from ncdbench.data.download import Archive, find_or_fetch
from ncdbench.data.folders import class_folders
from ncdbench.data.registry import Request
from ncdbench.data.table import Table
from ncdbench.errors import UserError

HOST = "https://storage.googleapis.com/nybg/herbarium-2019-fgvc6"
ARCHIVES = [
    Archive(f"{HOST}/small-train.tar.gz", 1.7e9, ("8bf1985008dea8f79da1d9668b065543",)),
    Archive(f"{HOST}/small-validation.tar.gz", 135e6, ("d7e8670238a54f13b8b729823a988004",)),
]
CLASSES = 683


def read(request: Request) -> Table:
    folder = find_or_fetch(request, "herbarium19", "herbarium|fgvc", _is_here, ARCHIVES)
    table = class_folders(folder, folder / "small-train", folder / "small-validation")
    if len(table.classes) != CLASSES:  # the published split names a class by its folder's rank
        raise UserError(f"{folder} has {len(table.classes)} classes instead of {CLASSES}. Fetch it again.")
    return table


def _is_here(folder: Path) -> bool:
    return (folder / "small-train").is_dir() and (folder / "small-validation").is_dir()
