"""What every data set is read into: a row for each picture, with its class and its part."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ncdbench.data.decode import open_picture
from ncdbench.data.images import Images

NO_LABEL = -1


@dataclass(frozen=True)
class Table:
    images: Images
    classes: list[str]
    labels: np.ndarray  # positions in `classes`, or NO_LABEL in a user's pile
    is_test: np.ndarray
    ids: Sequence[str] | None = None  # names that all layouts of the data set share, if not `images.names`
    row_order: str = "usual"  # "sorted" for a copy that has lost the order in which the literature draws

    @property
    def has_pile(self) -> bool:
        return bool((self.labels == NO_LABEL).any())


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


def composed(text: str) -> str:
    """One spelling for accented letters, which macOS stores as letter plus accent."""
    return unicodedata.normalize("NFC", text)


def some(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
