"""The one interface through which everything else reads a data set's pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from PIL import Image


class Images(Protocol):
    """Pictures by row number. Safe to read from several threads."""

    @property
    def names(self) -> Sequence[str]:
        """Each row's path relative to the data set, with forward slashes."""

    def open(self, row: int, min_side: int | None = None) -> Image.Image:
        """The picture in RGB, as a viewer shows it. A JPEG may be decoded smaller, down to `min_side`."""

    def path(self, row: int) -> Path | None:
        """The picture's file, or None for one inside an archive or an array."""
