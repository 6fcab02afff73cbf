"""What every data set is read into: a row for each picture, with its class and its part."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ncdbench.console import warn
from ncdbench.data.decode import open_picture
from ncdbench.data.images import Images
from ncdbench.data.text import clean_label
from ncdbench.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

NO_LABEL = -1


@dataclass(frozen=True)
class Table:
    images: Images
    classes: list[str]
    labels: np.ndarray  # positions in `classes`, or NO_LABEL in a user's pile
    is_test: np.ndarray
    ids: Sequence[str] | None = None  # names that all layouts of the data set share, if not `images.names`
    row_order: str = "usual"  # "sorted" for a copy that has lost the order in which the literature draws
    known: list[str] | None = None  # the known classes, where the data names them
    columns: "pd.DataFrame | None" = None  # a manifest's other columns, with a row for each of `images.names`

    @property
    def has_pile(self) -> bool:
        return bool((self.labels == NO_LABEL).any())

    def without_labels(self) -> "Table":
        return replace(self, classes=[], labels=np.full(len(self.labels), NO_LABEL))


@dataclass(frozen=True)
class FileImages:
    folder: Path
    names: Sequence[str]

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        return open_picture(self.path(row), min_side)

    def path(self, row: int) -> Path:
        return self.folder.absolute() / self.names[row]


@dataclass(frozen=True)
class ArrayImages:
    pixels: np.ndarray  # uint8: picture, height, width, RGB
    names: Sequence[str]

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        return Image.fromarray(self.pixels[row])

    def path(self, row: int) -> None:
        return None


def table_of_labels(images: Images, labels: Iterable[Any] | None = None) -> Table:
    """A table with a label for each of `images.names`, in their order. See `label_text` for what marks the pile."""
    texts = [""] * len(images.names) if labels is None else [label_text(label) for label in labels]
    if len(texts) != len(images.names):
        raise UserError(f"There are {len(texts)} labels for {len(images.names)} images. Give one for each.")
    classes = sorted(set(texts) - {""})
    warn_of_twins(classes)
    position = {"": NO_LABEL} | {name: index for index, name in enumerate(classes)}
    return Table(images, classes, np.array([position[text] for text in texts], np.int64), np.zeros(len(texts), bool))


def label_text(label: Any) -> str:
    """A value from an array or a DataFrame as a class name. Empty for a missing one and for the number -1."""
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    if isinstance(label, str):
        return clean_label(label)
    if str(label) in ("None", "nan", "<NA>", "NaT", "-1", "-1.0"):
        return ""
    return str(label).removesuffix(".0")  # one missing value turns a column of integers into floats


def warn_of_twins(classes: list[str]) -> None:
    spellings = defaultdict(list)
    for name in classes:
        spellings[unicodedata.normalize("NFKC", name).casefold()].append(name)
    if twins := [" / ".join(names) for names in spellings.values() if len(names) > 1]:
        warn(f"Labels that differ only in letter case or width count as two classes: {some(twins)}")


def composed(text: str) -> str:
    """One spelling for accented letters, which macOS stores as letter plus accent."""
    return unicodedata.normalize("NFC", text)


def some(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
