"""Reading the text files that users type or save from a spreadsheet."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from ncdbench.errors import UserError
from ncdbench.files import FORMULA_STARTS

MAX_BYTES = 500_000_000
SEPARATORS = ",;\t|"


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB for a text file.")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1.0).best()
    if match is None:
        raise UserError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    return str(match)


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Lines of an id, a space and a value that may itself hold spaces."""
    lines = (line.strip().partition(" ") for line in read_text(path).splitlines())
    return [(key, value.strip()) for key, _, value in lines if key]


def csv_rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [_plain(cell) for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Look for a quote left open.") from error


def _plain(cell: str) -> str:
    """Also undoes the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    cell = cell.replace("\0", "").strip().strip("\ufeff\u200b")
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
