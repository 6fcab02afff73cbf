"""Data that a program holds in memory."""

import os
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from ncdbench.class_names import label_text, some
from ncdbench.data import columns, heads
from ncdbench.data.features import FeatureRows, feature_table
from ncdbench.data.manifest import Photos, Rows, table_of_sheet
from ncdbench.data.parts import PARTS_BY_FLAG
from ncdbench.data.reading import FRESH, Reading
from ncdbench.data.sheet import Sheet, sheet_of_frame
from ncdbench.data.table import Table, table_of_labels
from ncdbench.data.text import plain_head
from ncdbench.data.tones import to_rgb
from ncdbench.errors import UserError

KINDS = (
    "a name, a path, a list of paths or of PIL images, an array of features, a pair of one of those and its labels, "
    "a mapping of arrays or a DataFrame"
)
FEWEST_FEATURES = 8  # beside pictures, fewer numbers are a size or a box


@dataclass(frozen=True)
class HeldImages:
    """PIL images, as the program gave them."""

    pictures: Sequence[Image.Image]
    names: Sequence[str]

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        return to_rgb(ImageOps.exif_transpose(self.pictures[row]))

    def path(self, row: int) -> None:
        return None


def table_of(
    data: Any,
    folder: Path | None = None,
    *,
    image_column: str | None = None,
    label_column: str | None = None,
    no_labels: bool = False,
) -> Table:
    """`folder` is where relative paths start, by default the current one."""
    reading = Reading(no_labels, image_column, label_column)
    if isinstance(data, Iterator):  # such as `Path.glob` gives
        data = list(data)
    if isinstance(data, pd.Series):
        data = data.to_frame("image" if _all(data, str | os.PathLike | Image.Image) else "features")
    if isinstance(data, pd.DataFrame):
        return table_of_any_frame(data, folder, reading)
    if isinstance(data, Mapping):
        if any(str(key).lower() == "features" for key in data) or not _are_columns(data):
            return feature_table(data)
        return table_of_any_frame(_frame_of_columns(data), folder, reading)
    is_pair = isinstance(data, tuple) and len(data) in (2, 3) and not _all(data, str | os.PathLike | Image.Image)
    parts: list[Any] = [*(data if is_pair else [data]), None, None]
    rows, labels, names = parts[:3]
    if _all(rows, Image.Image):
        return table_of_labels(_held(rows, names), labels)
    if _all(rows, str | os.PathLike):
        if labels is not None and len(labels) != len(rows):
            raise UserError(f"There are {len(labels)} labels for {len(rows)} images. Give one for each.")
        given = "" if labels is None else [label_text(label) for label in _values(labels)]
        return table_of_any_frame(
            pd.DataFrame({"image": list(rows), "label": given}, dtype=object), folder, source="The list"
        )
    if isinstance(rows, list | tuple) or hasattr(rows, "__array__"):
        features = rows.tolist() if isinstance(rows, pd.Series) else rows
        return feature_table({"features": features, "labels": labels, "names": names})
    raise UserError(f"The data must be {KINDS}, not {type(data).__name__}.")


def table_of_any_frame(
    frame: pd.DataFrame,
    folder: Path | None,
    reading: Reading = FRESH,
    source: str = "The DataFrame",
    file: Path | None = None,
) -> Table:
    """Features, in one column of vectors or in numeric columns; else pictures, as PIL images or as files."""
    every, folder = range(frame.shape[1]), folder or Path.cwd()
    photos = Photos(folder, searches=False)  # the names of features are no reason to search a disk
    held = [place for place in every if _all(frame.iloc[:, place], Image.Image)]
    vectors = {place: width for place in every if (width := _vector_width(frame.iloc[:, place]))}
    reserved = (
        *heads.IMAGE_HEADS,
        *heads.LABEL_HEADS,
        *heads.LIKELY_LABEL_HEADS,
        *PARTS_BY_FLAG,
        "name",
        "names",
    )
    reserved += tuple(plain_head(head) for head in (reading.image_column, reading.label_column) if head)
    numeric = [
        place
        for place, (head, kind) in enumerate(frame.dtypes.items())
        if kind.kind in "fiu" and plain_head(str(head)) not in reserved
    ]

    def without(*places: int) -> Sheet:
        return sheet_of_frame(frame.iloc[:, sorted({*every} - {*places})], source)

    words = without(*held, *vectors, *numeric)
    if held:
        rows = Rows(without(*held, *vectors), [], reading, ask=True)
        used, names = rows.used(range(len(frame))), _names(frame, words, None)[1]
        return rows.table(_held(frame.iloc[used, held[0]], [names[row] for row in used]), used)
    pictures = columns.picture_column(words, photos.leads, reading.image_column)
    if (vector := _vector_column(frame, vectors, bool(pictures), source)) is not None:
        words, features = without(*vectors), frame.iloc[:, vector].tolist()
        pictures = pictures and columns.picture_column(words, photos.leads, reading.image_column)
    elif len(numeric) >= 2 and not (pictures and _are_measurements(frame.columns[numeric], words, pictures, photos)):
        features = frame.iloc[:, numeric].to_numpy(float, na_value=np.nan)
    else:
        return table_of_sheet(without(*vectors), Photos(folder), reading)
    place, names = _names(frame, words, pictures)
    whole = feature_table({"features": features, "names": names}, file).images
    assert isinstance(whole, FeatureRows)
    rows = Rows(words, [place], reading, ask=False)
    used = rows.used(range(len(frame)))
    return rows.table(replace(whole, features=whole.features[used], names=[whole.names[row] for row in used]), used)


def _vector_column(frame: pd.DataFrame, widths: dict[int, int], has_pictures: bool, source: str) -> int | None:
    named = [place for place in widths if plain_head(str(frame.columns[place])) in heads.VECTOR_HEADS]
    wide = [place for place, width in widths.items() if width >= FEWEST_FEATURES]
    found = named[:1] or wide or ([] if has_pictures else list(widths))
    if len(found) > 1:
        listed = some(f"'{frame.columns[place]}'" for place in found)
        raise UserError(f"{source} has several columns of vectors: {listed}. Keep one, or name it 'features'.")
    return found[0] if found else None


def _are_measurements(names: Sequence[Any], sheet: Sheet, pictures: columns.Pictures, photos: Photos) -> bool:
    """Whether numeric columns beside pictures describe them, as a size or a depth does, and are no features."""
    if len(names) < FEWEST_FEATURES:
        return True
    are_numbered = 2 * sum(str(name)[-1:].isdigit() for name in names) > len(names)
    return not are_numbered and photos.leads([pictures.address(row) for row in sheet.rows[: columns.SAMPLE]]) > 0


def _names(frame: pd.DataFrame, sheet: Sheet, pictures: columns.Pictures | None) -> tuple[int | None, list[str]]:
    """The column that names the rows, if one does, and their names."""
    if pictures:
        return pictures.place, [pictures.address(row) for row in sheet.rows]
    if (place := sheet.place("name", "names")) is not None:
        return place, sheet.column(place)
    return sheet.place("index"), list(map(str, frame.index if frame.index.is_unique else range(len(frame))))


def _held(pictures: Any, names: Sequence[Any] | None) -> HeldImages:
    pictures = list(pictures)
    names = list(map(str, range(len(pictures)) if names is None else names))
    if len(set(names)) != len(pictures) or len(names) != len(pictures):
        raise UserError(f"There are {len(set(names))} names for {len(pictures)} images. Give each a name of its own.")
    for name, picture in zip(names, pictures, strict=True):
        try:
            picture.load()  # Pillow reads a file on first use, which is not safe from several threads
        except (OSError, ValueError, AssertionError, AttributeError) as error:
            raise UserError(f"The image {name} cannot be read, or was closed: {error}") from error
    return HeldImages(pictures, names)


def _are_columns(data: Mapping[Any, Any]) -> bool:
    lengths = {len(values) if isinstance(values, Sized) else 0 for values in data.values()}
    return len(lengths) == 1 and lengths != {0}


def _frame_of_columns(data: Mapping[Any, Any]) -> pd.DataFrame:
    return pd.DataFrame({head: list(_values(values)) for head, values in data.items()})


def _values(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


def _all(values: Any, kind: Any) -> bool:
    is_list = isinstance(values, list | tuple | pd.Series | pd.Index) or getattr(values, "ndim", 0) == 1
    return is_list and len(values) > 0 and all(isinstance(value, kind) for value in values)


def _vector_width(column: pd.Series) -> int:
    """0 unless the cells are vectors of numbers."""
    first = next(iter(column.dropna()), None) if column.dtype.kind == "O" else None
    if not isinstance(first, list | tuple) and not getattr(first, "ndim", 0):
        return 0
    numbers = _values(first)
    while numbers and isinstance(numbers[0], list | tuple | np.ndarray):  # a vector for each view
        numbers = _values(numbers[0])
    return len(numbers) if len(numbers) > 1 and isinstance(numbers[0], int | float | np.number) else 0
