"""Writing a collection out: a folder for each name, or a data set for another tool."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ncdbench import files
from ncdbench.console import progress
from ncdbench.curation import export_formats
from ncdbench.curation.export_folder import distinct, earlier_export, portable, replacing
from ncdbench.data.images import Images
from ncdbench.errors import UserError, unknown

TABLE = "collection.csv"
KINDS = ("links", "copies", "fiftyone", "label-studio")
TOOLS = {"fiftyone": export_formats.fiftyone, "label-studio": export_formats.label_studio}
BROWSERS_SHOW = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp"}


def check_export(folder: Path, kind: str = "links") -> None:
    """Refuses what would fail, so that a caller can ask before the work and no earlier export is lost."""
    if kind not in KINDS:
        raise unknown("kind of export", kind, KINDS)
    earlier_export(folder)
    if kind == "links":
        existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        with tempfile.TemporaryDirectory(prefix=".ncdbench-", dir=existing) as trial:
            try:
                Path(trial, "link").symlink_to("target")
            except OSError as error:
                raise UserError(
                    f"Links cannot be made in {folder}: {error.strerror}. Add --export-as copies."
                ) from error


def export_collection(
    folder: Path, table: pd.DataFrame, images: Images, rows: Sequence[int], kind: str = "links"
) -> None:
    """`table` has the collection's columns. `rows` are its pictures in `images`; -1 leaves a picture out."""
    check_export(folder, kind)
    wanted = pd.Series(rows, table.index) >= 0
    rows = [row for row in rows if row >= 0]
    sources = [images.path(row) for row in rows]
    if any(place.resolve().is_relative_to(folder.resolve()) for place in {path.parent for path in sources if path}):
        raise UserError(f"--export would replace {folder}, which holds this run's images. Name a new folder.")
    if kind in TOOLS:  # they show pictures in a browser
        sources = [path if path and path.suffix.lower() in BROWSERS_SHOW else None for path in sources]
    file_names = [
        portable(source.name if source else f"{Path(images.names[row]).stem}.png")
        for row, source in zip(rows, sources, strict=True)
    ]
    targets = _in_one_folder(file_names) if kind in TOOLS else _by_name(list(table["name"][wanted]), file_names)
    table = table.assign(file=pd.Series(targets, table.index[wanted], object).reindex(table.index, fill_value=""))
    texts = {TABLE: files.csv_text(table), **(TOOLS[kind](table[wanted]) if kind in TOOLS else {})}
    is_link = {target: kind == "links" and bool(source) for target, source in zip(targets, sources, strict=True)}
    with replacing(folder, is_link | dict.fromkeys(texts, False)), progress("Exporting", len(rows)) as advance:
        for row, source, target in zip(rows, sources, targets, strict=True):
            if source is None:
                images.open(row).save(folder / target)
            elif is_link[target]:
                _link(folder / target, source.resolve())
            else:
                shutil.copyfile(source, folder / target)
            advance(1)
        for name, text in texts.items():
            files.write_text(folder / name, text)


def _by_name(names: list[str], file_names: list[str]) -> list[str]:
    classes = sorted(set(names))
    folders = dict(zip(classes, distinct([TABLE, *(portable(name[:60]) for name in classes)])[1:], strict=True))
    return distinct(f"{folders[name]}/{file}" for name, file in zip(names, file_names, strict=True))


def _in_one_folder(file_names: list[str]) -> list[str]:
    """Distinct even without their suffixes, which FiftyOne ignores."""
    paths = [Path(name) for name in file_names]
    stems = (Path(name).stem for name in distinct(f"{path.stem}.any" for path in paths))
    return [f"data/{stem}{path.suffix}" for stem, path in zip(stems, paths, strict=True)]


def _link(link: Path, source: Path) -> None:
    """Relative, so that the photos and the export can move together. No such path leads to another drive."""
    place = link.parent.resolve()
    link.symlink_to(os.path.relpath(source, place) if source.drive == place.drive else source)
