"""The user's labels: a CSV of `image,label` that a spreadsheet can edit. Nothing in it is ever discarded."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from ncdbench import files
from ncdbench.data.manifest import COLUMNS
from ncdbench.data.text import clean_label, csv_rows, find_columns, find_row, plain_cell, read_table, read_text
from ncdbench.data.walk import LABELS_FILE, is_picture
from ncdbench.errors import UserError

JUNK = "junk"
OURS = {**COLUMNS, "checked": ("checked",), "fingerprint": ("fingerprint",)}
NO = ("no", "n", "false", "0")


class Entry(NamedTuple):
    image: str
    label: str  # empty for a question that is not answered yet
    checked: bool = True  # False where the photo got its label with its cluster, and nobody has looked at it
    fingerprint: int | None = None  # of its content, which finds it after a move; 0 if it must not be sought


def default_place(photos: Path | None, runs: Path) -> Path:
    """Beside the photos. Among the `runs` of this data if the photos are read-only, or were when it was begun."""
    if photos is None:
        return runs / LABELS_FILE
    beside, apart = photos / LABELS_FILE, runs / LABELS_FILE
    if files.is_writable(photos):
        return apart if apart.exists() and not beside.exists() else beside
    return beside if beside.exists() and not apart.exists() else apart


@contextmanager
def editing(path: Path) -> Iterator[None]:
    """One writer at a time. The lock lies in the cache, to leave nothing among the photos."""
    with files.locked(files.cache_root() / "locks" / files.digest(str(path.resolve()))[:16]):
        yield


@dataclass
class LabelsFile:
    """Keeps the title, the separator and the columns that the user added."""

    path: Path
    title: list[list[str]] = field(default_factory=list)
    header: list[str] = field(default_factory=lambda: ["image", "label"])
    rows: list[list[str]] = field(default_factory=list)
    separator: str = ","

    @classmethod
    def read(cls, path: Path) -> Self:
        """A file that is not there, or is blank, has no rows."""
        if not path.exists() or not (text := read_text(path)).strip("\ufeff \r\n\t"):
            return cls(path)
        found = find_row(text, path, lambda cells: find_columns(cells, COLUMNS).keys() == COLUMNS.keys())
        if not found and (pair := find_row(text, path, lambda cells: len(cells) == 2 and is_picture(cells[0]))):
            text, found = f"image{pair[0]}label\n{text}", (pair[0], 1, ["image", "label"])
        for line, row in read_table(path, COLUMNS, text=text):
            if "\n" in row["image"] + row["label"]:
                raise UserError(f"{path}, line {line}: a cell spans several lines. Look for a quote left open.")
        assert found  # or read_table has refused the file
        separator, header_line, header = found
        lines = list(csv_rows(text, separator, path, escaped=True))
        title = [cells for line, cells in lines if line < header_line and cells[0].lower() != "sep="]
        rows = [(cells + [""] * len(header))[: len(header)] for line, cells in lines if line > header_line]
        return cls(path, title, header, [cells for cells in rows if cells != header], separator)

    def entries(self) -> list[Entry]:
        """One for each of `rows`."""
        places = find_columns(self.header, OURS)

        def cell(row: list[str], name: str) -> str:
            return plain_cell(row[places[name]]) if name in places else ""

        return [
            Entry(
                cell(row, "image"),
                clean_label(cell(row, "label")),
                cell(row, "checked").lower() not in NO,
                _number(cell(row, "fingerprint")),
            )
            for row in self.rows
        ]

    def put(self, changes: list[tuple[int | None, Entry]]) -> None:
        """Each entry replaces the row at its place, or with None is added."""
        needed = OURS if any(entry.label for _, entry in changes) else COLUMNS
        added = [name for name in needed if name not in find_columns(self.header, OURS)]
        self.header += added
        self.rows = [row + [""] * len(added) for row in self.rows] if added else self.rows
        places = find_columns(self.header, OURS)
        for place, entry in changes:
            if place is None:
                self.rows.append([""] * len(self.header))
            cells = {
                "image": entry.image,
                "label": entry.label,
                "checked": "" if not entry.label else "yes" if entry.checked else "no",
                # The letter keeps a spreadsheet from taking it for a number.
                "fingerprint": "" if entry.fingerprint is None else f"x{entry.fingerprint:016x}",
            }
            for name, column in places.items():
                self.rows[-1 if place is None else place][column] = files.as_text(cells[name])

    def write(self) -> None:
        text = io.StringIO()
        rows = *self.title, self.header, *self.rows
        csv.writer(text, delimiter=self.separator, lineterminator="\n").writerows(rows)
        # Excel reads UTF-8 only after a byte order mark. A file name in no encoding is found by its fingerprint.
        content = text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig", "replace")
        with files.atomic(self.path.resolve()) as partial, partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _number(fingerprint: str) -> int | None:
    try:
        return int(fingerprint.lower().removeprefix("x"), 16) % 2**64
    except ValueError:
        return None
