"""A table of `image,label`, as a CSV file or a DataFrame, in which an empty label marks the pile."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ncdbench.data.table import FileImages, Table, composed, label_text, table_of_labels
from ncdbench.data.text import clean_label, find_columns, find_row, read_table, read_text
from ncdbench.data.walk import Spellings, is_picture
from ncdbench.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

IMAGE_HEADS = ("image", "imagepath", "path", "filepath", "file", "filename", "imagename", "images")
LABEL_HEADS = ("label", "class", "classname", "category", "labels")
COLUMNS = {"image": IMAGE_HEADS, "label": LABEL_HEADS}

Row = tuple[str, str, str]  # where it stands (for a message), image, label


def read_manifest(path: Path, *, folder: Path | None = None) -> Table:
    """Paths are relative to `folder`, by default the manifest's. The order of rows does not matter."""
    rows = ((f"{path}, line {line}", image, label) for line, image, label in read_labelled_rows(path))
    return _table(rows, folder or path.parent, str(path))


def table_of_frame(frame: "pd.DataFrame", folder: Path | None = None) -> Table:
    """Paths are relative to `folder`, by default the current one. A missing label, or the number -1, marks the pile."""
    places = find_columns([str(head) for head in frame.columns], COLUMNS)
    if "image" not in places or len(places) < min(2, len(frame.columns)):
        raise UserError(f"The DataFrame needs the columns 'image' and 'label', and has {list(frame.columns)[:10]}.")
    images = frame.iloc[:, places["image"]].astype(object).fillna("")
    labels = frame.iloc[:, places["label"]] if "label" in places else [""] * len(frame)
    rows = (
        (f"The DataFrame, row {index}", str(image), label_text(label))
        for index, image, label in zip(frame.index, images, labels, strict=True)
    )
    return _table(rows, folder or Path.cwd(), "The DataFrame")


def read_labelled_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each row's line number, image and cleaned label."""
    text = read_text(path)
    columns, added = _columns(text, path)
    for line, row in read_table(path, columns, optional=() if columns["label"] else ["label"], text=added + text):
        if "\n" in row["image"] + row["label"]:
            raise UserError(f"{path}, line {line}: a cell spans several lines. Look for a quote left open.")
        yield line - added.count("\n"), row["image"], clean_label(row["label"])


def _columns(text: str, path: Path) -> tuple[dict[str, tuple[str, ...]], str]:
    """The heads to look for, and a header to put before a file that has none."""
    # In a run's predictions.csv the label is `name`, which in other files may be the picture's.
    for columns in (COLUMNS, {"image": IMAGE_HEADS, "label": ("name",), "cluster": ("cluster",)}):
        if find_row(text, path, lambda cells: len(find_columns(cells, columns)) == len(columns)):  # noqa: B023
            return dict(columns), ""
    # Without a header, one or two columns leave no doubt.
    first = text.lstrip().partition("\n")[0]
    if pair := find_row(first, path, lambda cells: len(cells) == 2 and is_picture(cells[0])):
        return dict(COLUMNS), f"image{pair[0]}label\n"
    if is_picture(first.strip().strip('"')):
        return dict(COLUMNS), "image,label\n"
    if find_columns([first], COLUMNS) == {"image": 0}:
        return {"image": IMAGE_HEADS, "label": ()}, ""
    return dict(COLUMNS), ""


def _table(rows: Iterable[Row], folder: Path, source: str) -> Table:
    folder = folder.absolute()
    on_disk = Spellings(folder)
    label_of: dict[str, str] = {}
    for where, image, label in rows:
        if not image:
            raise UserError(f"{where}: the label '{label}' has no image. Fill it in or delete the row.")
        name = on_disk.find(posixpath.normpath(image.replace("\\", "/")).removeprefix(f"{folder.as_posix()}/"))
        if not is_picture(name) and not os.path.isfile(folder / name):  # noqa: PTH113 (any text is safe here)
            raise UserError(f"{where}: '{image[:80]}' is no picture file. Correct or delete the row.")
        if label_of.setdefault(name, label) != label:
            raise UserError(
                f"{where}: {name} is listed twice, with the labels '{label_of[name]}' and '{label}'. Keep one row."
            )
    if not label_of:
        raise UserError(f"{source} lists no image. Give each image a row.")
    names = sorted(label_of, key=composed)
    return table_of_labels(FileImages(folder, names), [label_of[name] for name in names])
