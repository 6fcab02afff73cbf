"""Reading the text files that users type or save from a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer

from ncdbench.errors import UserError
from ncdbench.files import FORMULA_STARTS

MAX_BYTES = 500_000_000
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 30
# Zero-width space, word joiner, byte order mark, soft hyphen, direction marks. Joiners stay: they spell words.
INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB for a text file.")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not readings:
        raise UserError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    # The library ranks by how much a reading looks like prose, which a short label such as 猫 does not.
    return str(min(readings, key=_unlikeliness))


def _unlikeliness(reading: charset_normalizer.CharsetMatch) -> tuple[bool, ...]:
    encodings = reading.could_be_from_charset
    return "\0" in str(reading), "utf_8" not in encodings, not reading.bom, "cp1252" not in encodings


def clean_label(text: str) -> str:
    """One spelling for labels that look the same: composed accents, single plain spaces, nothing invisible."""
    return unicodedata.normalize("NFC", " ".join(INVISIBLE.sub("", text).split()))


def read_pairs(path: Path) -> list[tuple[str, str]]:
    """Lines of an id, a space and a value that may itself hold spaces."""
    lines = (line.strip().partition(" ") for line in read_text(path).splitlines())
    return [(key, value.strip()) for key, _, value in lines if key]


def read_table(
    path: Path,
    columns: Mapping[str, Sequence[str]],
    *,
    optional: Sequence[str] = (),
    text: str | None = None,
    strip: bool = True,
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells under `columns`, whatever the separator or the title above the header.

    `columns` gives for each column the heads that stand for it, best first, in lower case and letters only.
    Cells of an absent `optional` column are empty. `text` takes the place of the file's content.
    Without `strip`, cells keep the spaces around them, as a file's name may.
    """
    text = read_text(path) if text is None else text
    required = [name for name in columns if name not in optional]
    found = find_row(text, path, lambda cells: find_columns(cells, columns).keys() >= set(required))
    if found is None:
        raise UserError(
            f"{path} has no header with the columns {' and '.join(map(repr, required))}. "
            f"Start it with: {','.join(columns)}"
        )
    separator, header_line, header = found
    places = find_columns(header, columns)
    for line, cells in csv_rows(text, separator, path, strip):
        if line <= header_line or cells == header:
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}, line {line}: more cells than the header has. Put quotes around a name with "
                f"'{separator}' in it."
            )
        cells += [""] * (len(header) - len(cells))
        row = {name: cells[places[name]] if name in places else "" for name in columns}
        if any(row.values()):
            yield line, row


def find_columns(heads: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Where each of `columns` stands among `heads`, if it does."""
    plain = [re.sub(r"[\W_]", "", head.lower()) for head in heads]
    places = {name: [plain.index(head) for head in known if head in plain] for name, known in columns.items()}
    return {name: found[0] for name, found in places.items() if found}


def find_row(text: str, path: Path, fits: Callable[[list[str]], bool]) -> tuple[str, int, list[str]] | None:
    """The separator under which an early row `fits`, with that row's line number and cells."""
    found = [
        (separator, line, cells)
        for separator in SEPARATORS
        for line, cells in islice(csv_rows(text[:65536], separator, path), HEADER_WITHIN_ROWS)
        if fits(cells)
    ]
    return max(found, key=lambda row: (-row[1], len(row[2])), default=None)


def csv_rows(
    text: str, separator: str, path: Path, strip: bool = True, *, escaped: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number. With `escaped`, cells are left for `plain_cell`."""
    reader = csv.reader(io.StringIO(text, newline=None if strip else ""), delimiter=separator, skipinitialspace=strip)
    try:
        for row in reader:
            cells = [cell.strip() if escaped else plain_cell(cell) if strip else cell for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Look for a quote left open.") from error


def plain_cell(cell: str) -> str:
    """Also undoes the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    cell = cell.replace("\0", "").strip().strip("\ufeff\u200b")
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
