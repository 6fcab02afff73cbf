"""A CSV of `image,label`, in which an empty label marks the pile."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ncdbench.console import warn
from ncdbench.data.table import NO_LABEL, FileImages, Table, composed, some
from ncdbench.data.text import SEPARATORS, csv_rows, read_text
from ncdbench.data.walk import is_picture
from ncdbench.errors import UserError

IMAGE_HEADS = ("image", "imagepath", "path", "filepath", "file", "filename", "imagename", "images")
LABEL_HEADS = ("label", "class", "classname", "category", "labels")
HEADER_WITHIN_ROWS = 30


def read_manifest(path: Path) -> Table:
    """Paths are relative to the manifest. Rows are sorted, so their order in the file does not matter."""
    folder = path.parent.absolute()
    label_of: dict[str, str] = {}
    for line, image, label in _rows(path):
        if not image:
            raise UserError(f"{path}, line {line}: the label '{label}' has no image. Fill it in or delete the row.")
        if "\n" in image + label:
            raise UserError(f"{path}, line {line}: a cell spans several lines. Look for a quote left open.")
        name = posixpath.normpath(image.replace("\\", "/")).removeprefix(f"{folder.as_posix()}/")
        if not is_picture(name) and not os.path.isfile(folder / name):  # noqa: PTH113 (any text is safe here)
            raise UserError(f"{path}, line {line}: '{image[:80]}' is no picture file. Correct or delete the row.")
        if label_of.setdefault(name, label) != label:
            raise UserError(
                f"{path}, line {line}: {name} is listed twice, with the labels '{label_of[name]}' and "
                f"'{label}'. Keep one row."
            )
    classes = sorted(set(label_of.values()) - {""})
    if not classes:
        raise UserError(f"{path} labels no image. Give the images of the known classes their label.")
    _warn_of_twins(classes, path)
    names = sorted(label_of, key=composed)
    position = {"": NO_LABEL} | {name: index for index, name in enumerate(classes)}
    labels = np.array([position[label_of[name]] for name in names])
    return Table(FileImages(folder, names), classes, labels, np.zeros(len(names), bool))


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    text = read_text(path)
    separator, header_line, header = _find_header(text, path)
    image_at, label_at = _columns(header) or (0, 1)
    for line, cells in csv_rows(text, separator, path):
        if line <= header_line or cells == header:
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}, line {line}: more cells than the header has. Put quotes around a name with "
                f"'{separator}' in it."
            )
        cells += [""] * (len(header) - len(cells))
        if cells[image_at] or cells[label_at]:
            yield line, cells[image_at], composed(cells[label_at])


def _find_header(text: str, path: Path) -> tuple[str, int, list[str]]:
    """The separator under which an early row names both columns, that row's line, and its cells."""
    start = text[:65536]
    for separator in SEPARATORS:
        for line, cells in islice(csv_rows(start, separator, path), HEADER_WITHIN_ROWS):
            if _columns(cells):
                return separator, line, cells
    for separator in SEPARATORS:
        _, cells = next(csv_rows(start, separator, path), (0, []))
        if len(cells) == 2 and is_picture(cells[0]):  # no header, and no doubt about the columns
            return separator, 0, ["image", "label"]
    raise UserError(f"{path} has no header with the columns 'image' and 'label'. Start it with: image,label")


def _columns(cells: list[str]) -> tuple[int, int] | None:
    heads = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    image, label = ([heads.index(h) for h in known if h in heads] for known in (IMAGE_HEADS, LABEL_HEADS))
    return (image[0], label[0]) if image and label else None


def _warn_of_twins(classes: list[str], path: Path) -> None:
    spellings = defaultdict(list)
    for name in classes:
        spellings[name.casefold()].append(name)
    if twins := [" / ".join(names) for names in spellings.values() if len(names) > 1]:
        warn(f"{path} has labels that differ only in letter case, and they count as two classes: {some(twins)}")
