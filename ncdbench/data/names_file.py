"""The file behind `--names FILE`: classes that are known by name alone, one a line."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from ncdbench.class_names import class_key, clean_label, is_unnamed, label_text, means_no_label, some
from ncdbench.console import note
from ncdbench.data.heads import LABEL_HEADS, LIKELY_LABEL_HEADS
from ncdbench.data.labels_file import JUNK
from ncdbench.data.sheet import OTHER_WORKBOOKS, PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, read_sheet
from ncdbench.data.text import csv_rows, plain_cell, plain_head, read_text, separator_of
from ncdbench.errors import UserError

MOST_NAMES, LONGEST_NAME = 2000, 200
TITLE_ROWS = 4  # a head stands in one of the first rows
HEADS = ("name", "names", "classnames", "categories", *LABEL_HEADS, *LIKELY_LABEL_HEADS)
# What makes a line an item of a list: `- cat`, `3. cat`, `3) cat`, `3: cat`.
MARKER = re.compile(r"([-*+\u2022\u2013\u00b7]|\d+[.):])\s+")
NUMBERED = re.compile(r"(\d+) +(?=\S)")
FORM = "Write one name a line, and start any other line with #."


def listed_names(given: str | Path | Iterable[str]) -> list[str]:
    """The names in a file or a list, each once, in the spelling that comes first."""
    if isinstance(given, str | Path):
        source, cells = str(given), _read(Path(given).expanduser())
    else:
        source, cells = "names", [label_text(name) for name in given]
    names: dict[str, str] = {}
    for name in filter(None, map(clean_label, cells)):
        if len(name) > LONGEST_NAME or re.search(r"[\0-\x1f\x7f]", name):
            raise UserError(f"{source} holds {name[:40]!r}, which is too long for a name or is no text. {FORM}")
        names.setdefault(class_key(name), name)
    if reserved := [
        name for name in names.values() if means_no_label(name) or is_unnamed(name) or name.lower() == JUNK
    ]:
        note(f"These entries of {source} name no class, and are left out: {some(map(repr, reserved))}.")
    usable = [name for name in names.values() if name not in reserved]
    if not usable:
        raise UserError(f"{source} holds no name. {FORM}")
    if len(usable) > MOST_NAMES:
        raise UserError(f"{source} holds {len(usable):,} names, and the limit is {MOST_NAMES:,}. List the likely ones.")
    return usable


def _read(path: Path) -> list[str]:
    if not path.is_file():
        raise UserError(f"--names takes a file, and {path} is none. {FORM} In Python, a list of names will do too.")
    if path.suffix.lower() in (*WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *OTHER_WORKBOOKS):
        sheet = read_sheet(path, HEADS)
        return _names_in([row for row in (*sheet.title, sheet.header, *sheet.rows) if any(row)], path)
    text = read_text(path).strip()
    if text.startswith(("[", "{")) and text.endswith(("]", "}")):
        return _names_in_json(text, path)
    lines = [line for line in map(str.strip, text.splitlines()) if line and not re.match(r'"?#|sep=.$', line)]
    text = "\n".join(_without_markers(lines))
    separator = separator_of(text, path)
    rows = [cells for _, cells in csv_rows(text, separator, path, open_quotes={})]
    filled = [list(filter(None, cells)) for cells in rows]
    if len(rows) < 2 or max(map(len, filled)) < 2 or _is_a_table(filled):
        return _names_in(rows, path)
    # A name may hold a comma, as in `Jaguar, the cat`. The space after it tells it from a table's.
    if separator != "," or re.search(r",[^\s,]", text) or all(len(cells) > 2 for cells in filled[:-1]):
        raise UserError(
            f"{path} has several words on a line, with '{separator}' between them. {FORM} "
            "In a table, give the column of the names the head `name`."
        )
    return _names_in([[", ".join(cells)] for cells in filled], path)


def _is_a_table(rows: list[list[str]]) -> bool:
    """Whether it has a head that we know, or a number in each row."""
    has_head = any(plain_head(cell) in HEADS for cells in rows[:TITLE_ROWS] for cell in cells)
    return has_head or all(len(cells) > 1 and not all(map(_is_a_word, cells)) for cells in rows[1:])


def _without_markers(lines: list[str]) -> list[str]:
    """Also without numbers that count the lines, as in `1 cat`, `2 dog`; those of `747 jet`, `4 by 4` stay."""
    numbers = [int(found[1]) for line in lines if (found := NUMBERED.match(line))]
    counts = len(lines) > 2 and numbers in (list(range(len(lines))), list(range(1, len(lines) + 1)))
    return [line[found.end() :] if (found := (NUMBERED if counts else MARKER).match(line)) else line for line in lines]


def _names_in(rows: list[list[str]], path: Path) -> list[str]:
    """Those under a head such as `name`, or of the only row, or of the only column that is not all numbers."""
    width = max(map(len, rows), default=0)
    rows = [[plain_cell(cell) for cell in row] + [""] * (width - len(row)) for row in rows]
    for top, row in enumerate(rows[:TITLE_ROWS]):
        plain = [plain_head(cell) for cell in row]
        # Further down a plain list, `tag` or `species` is a name.
        is_head = top == 0 or sum(map(bool, row)) > 1 or not set(plain).isdisjoint(HEADS[:3])
        if is_head and (len(rows) > 1 or "name" in plain) and (heads := [head for head in HEADS if head in plain]):
            columns = [[cells[plain.index(head)] for cells in rows[top + 1 :] if cells != row] for head in heads]
            return next(filter(_has_words, columns), columns[0])
    if len(rows) == 1:
        return rows[0]
    columns = [list(column) for column in zip(*rows, strict=True) if any(column)]
    if len(columns) > 1:
        columns = list(filter(_has_words, columns))
    if len(columns) > 1:
        raise UserError(f"{path} has several columns of words. Give the one with the names the head `name`. {FORM}")
    return [cell for column in columns for cell in column if not cell.endswith(":")]


def _has_words(cells: list[str]) -> bool:
    return any(map(_is_a_word, cells[1:] or cells))


def _is_a_word(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _names_in_json(text: str, path: Path) -> list[str]:
    """A list, or a mapping from numbers to names or from names to numbers."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} starts as JSON does, but is none: {error}. {FORM}") from error
    for names in [content] if isinstance(content, list) else [list(content.values()), list(content)]:
        if all(isinstance(name, str) for name in names) and (names is content or _is_flat(content)):
            return names
    raise UserError(f"{path} is JSON, but no plain list of names. {FORM}")


def _is_flat(content: dict) -> bool:
    return all(isinstance(value, int) or key.isdecimal() and isinstance(value, str) for key, value in content.items())
