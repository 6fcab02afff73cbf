"""Turning a matplotlib figure into files and into part of a page."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ncdbench.files import atomic

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a class name is not a formula
    "text.usetex": False,
    "pdf.fonttype": 42,  # conferences refuse Type 3 fonts
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Picture:
    name: str  # safe as a file name
    title: str
    caption: str
    width: int  # on a page, in pixels
    png: bytes
    pdf: bytes

    @property
    def address(self) -> str:
        return data_address(self.png, "png")

    def save(self, folder: Path, prefix: str = "") -> None:
        for suffix, content in (".png", self.png), (".pdf", self.pdf):
            with atomic(folder / f"{prefix}{self.name}{suffix}") as partial:
                partial.write_bytes(content)


class Pictures(list[Picture]):
    """Pictures with file names of their own."""

    def draw(self, title: str, caption: str, paint: Callable[[Figure], None]) -> None:
        stem = re.sub(r"[^a-z0-9]+", "-", title.lower())[:80].strip("-") or "figure"
        taken = {picture.name for picture in self}
        name = next(n for n in [stem, *(f"{stem}-{i + 2}" for i in range(len(self)))] if n not in taken)
        png, pdf = io.BytesIO(), io.BytesIO()
        with rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # one for each letter that the font lacks
            figure = Figure()
            paint(figure)
            figure.savefig(png, format="png", dpi=150)
            figure.set_layout_engine("none")  # the PDF keeps the layout that was just worked out
            figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
        self.append(Picture(name, title, caption, round(figure.get_figwidth() * 100), png.getvalue(), pdf.getvalue()))


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
