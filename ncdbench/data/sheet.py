"""Any table that a user has, as plain cells under a header: CSV, a workbook, Parquet or a DataFrame."""

import json
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ncdbench.console import note, warn
from ncdbench.data.addresses import names_a_picture
from ncdbench.data.heads import IMAGE_HEADS, KNOWN_HEADS
from ncdbench.data.text import csv_rows, plain_cell, plain_head, read_encoded, separator_of
from ncdbench.errors import UserError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
TYPE_MARK = re.compile(r"\[\w\]")  # EcoTaxa has a row of these under its header

Lines = list[tuple[int, list[str]]]


@dataclass
class Sheet:
    source: str  # what a message calls it
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)  # each as wide as the header, with cells as they were saved
    lines: list[int] = field(default_factory=list)  # of each row: its line, or in a DataFrame its position
    unit: str = "line"
    title: list[list[str]] = field(default_factory=list)  # what stands above the table
    types: list[list[str]] = field(default_factory=list)  # what stands between the header and the rows
    separator: str = ","
    encoding: str | None = None  # None unless it is a text file
    open_quotes: dict[int, int] = field(default_factory=dict)  # by line, the column of a quote that was left open
    na_is_missing: bool = False  # R puts quotes around all text, and none around its missing value

    def place(self, *heads: str) -> int | None:
        """The column under the first of `heads` that is there, whatever its letter case and punctuation."""
        plain = [plain_head(head) for head in self.header]
        return next((plain.index(head) for head in map(plain_head, heads) if head in plain), None)

    def column(self, place: int | None) -> list[str]:
        return [""] * len(self.rows) if place is None else [plain_cell(row[place]) for row in self.rows]

    def frame(self) -> pd.DataFrame:
        """Plain cells under the heads as they were typed. The index is `lines`."""
        cells = {place: self.column(place) for place in range(len(self.header))}
        return pd.DataFrame(cells, self.lines, dtype=object).set_axis(self.header, axis=1)

    def where(self, line: int) -> str:
        return f"{self.source}, {self.unit} {line}"


def read_sheet(path: Path, heads: Sequence[str | None] = ()) -> Sheet:
    """`heads` are heads that the user has named, which help to find the header."""
    suffix = path.suffix.lower()
    if suffix in OTHER_WORKBOOKS:
        raise UserError(f"{path} is in a format that is not read. Save it as .xlsx or as CSV UTF-8.")
    if suffix in PARQUET_SUFFIXES:
        return sheet_of_frame(read_parquet(path), str(path))
    if suffix in WORKBOOK_SUFFIXES:
        return _arranged(Sheet(str(path), [], unit="row"), _workbook_lines(path), heads)
    text, encoding = read_encoded(path)
    sheet = Sheet(str(path), [], separator=separator_of(text, path), encoding=encoding)
    sheet.na_is_missing = text.startswith('"') and '"NA"' not in text
    lines = list(csv_rows(text, sheet.separator, path, open_quotes=sheet.open_quotes))
    if text.startswith('"') and lines[1:] and all(_has_row_name(cells, lines[0][1]) for _, cells in lines[1:]):
        lines[0][1].insert(0, "")
    if sheet.separator == " ":  # it cannot mark an empty cell, so a save uses commas
        sheet.separator = ","
    if sheet.open_quotes:
        warn(f"{sheet.where(min(sheet.open_quotes))}: a quote is left open, and is read as a plain character.")
    return _arranged(sheet, [(line, cells) for line, cells in lines if cells[0].lower() != "sep="], heads)


def _has_row_name(cells: list[str], header: list[str]) -> bool:
    """R's `write.table` numbers the rows, and gives that column no head."""
    return len(cells) == len(header) + 1 and cells[0].isdigit()


def read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {str(error)[:200]}") from error


def sheet_of_frame(frame: pd.DataFrame, source: str = "The DataFrame") -> Sheet:
    """An index of names is a column too."""
    if not pd.api.types.is_numeric_dtype(frame.index) and not isinstance(frame.index, pd.MultiIndex):
        frame = frame.reset_index(allow_duplicates=True)
    rows = [[cell_text(value) for value in row] for row in frame.astype(object).to_numpy().tolist()]
    return Sheet(source, [str(head) for head in frame.columns], rows, list(range(len(rows))), "row")


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=lambda part: getattr(part, "tolist", part.__str__)())
    if pd.isna(value):
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    # One missing value turns a column of integers into floats.
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _workbook_lines(path: Path) -> Lines:
    """Of the first worksheet that names a picture."""
    try:
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {path} as a workbook: {error}. Save it again as .xlsx or CSV UTF-8.") from error
    pages = {name: [[cell_text(value).strip() for value in row] for row in page.values] for name, page in book.items()}
    filled = [name for name, rows in pages.items() if any(names_a_picture(cell) for row in rows for cell in row)]
    name = next(iter(filled or pages))
    if len(filled) > 1:
        warn(f"Only the worksheet '{name}' of {path} is read, though '{filled[1]}' lists pictures too.")
    elif name != next(iter(pages)):
        note(f"Reading the worksheet '{name}' of {path}.")
    return [(number, cells) for number, cells in enumerate(pages[name], 1) if any(cells)]


def _arranged(sheet: Sheet, lines: Lines, heads: Sequence[str | None]) -> Sheet:
    """Sorts lines into the title, the header and the rows. A spreadsheet's sort may have put the header anywhere."""
    top, header = _header(lines, {plain_head(head) for head in heads if head})
    sheet.header = header
    has_pictures = any(names_a_picture(cell) for _, cells in lines for cell in cells)
    for line, cells in lines:
        if cells == header:
            continue
        if line < top and not (_lists_a_picture(cells) if has_pictures else _is_full(cells, lines)):
            sheet.title.append(cells)
        elif cells[0].startswith("[") and all(TYPE_MARK.fullmatch(cell) for cell in cells if cell):
            sheet.types.append(cells)
        else:
            sheet.rows.append(cells if len(cells) == len(header) else _fitted(sheet, line, cells))
            sheet.lines.append(line)
    return sheet


def _fitted(sheet: Sheet, line: int, cells: list[str]) -> list[str]:
    if any(cells[(width := len(sheet.header)) :]):
        raise UserError(
            f"{sheet.where(line)}: more cells than the header has. Put quotes around a name with "
            f"'{sheet.separator}' in it, or give the column a head."
        )
    return (cells + [""] * width)[:width]


def _lists_a_picture(cells: list[str]) -> bool:
    """A title may mention one, as in `# like a.jpg` or `Example: a.jpg`."""
    return any(names_a_picture(cell) and not cell.startswith("# ") and ": " not in cell for cell in cells)


def _is_full(cells: list[str], lines: Lines) -> bool:
    """How a row is told from a title where rows are features, whose names may be anything."""
    return len(lines) > 2 and sum(map(bool, cells)) > 1


def _header(lines: Lines, named: set[str]) -> tuple[int, list[str]]:
    """The line with the most heads that we know, else the fullest one above the pictures, else one made up."""
    candidates: list[tuple[int, int, int, list[str]]] = []
    first_row = None
    for line, cells in lines:
        if any(map(names_a_picture, cells)):
            first_row = first_row or (line, cells)
            continue
        plain = set(map(plain_head, cells))
        known = len(plain & KNOWN_HEADS) + len(plain & named)
        if known > 1 and not plain.isdisjoint([*IMAGE_HEADS, *named]):
            return line, cells
        if known or not first_row:
            candidates.append((known if len(cells) > 1 else 0, sum(map(bool, cells)), -line, cells))
    if candidates:
        known, filled, line, cells = max(candidates)
        if known or not first_row or filled >= min(2, len(first_row[1])):
            return -line, cells
    if not first_row:
        return 0, ["image", "label"]
    # Without a header, two columns leave no doubt; more are numbered, so that the user can name one.
    line, cells = first_row
    width = max(2, max(len(row) for number, row in lines if number >= line))
    header = [f"column{place + 1}" for place in range(width)]
    if width == 2:
        header = ["image", "label"] if names_a_picture(cells[0]) else ["label", "image"]
    return line, header
