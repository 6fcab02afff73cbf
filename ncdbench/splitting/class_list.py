"""The file behind `--known FILE`: class names, one a line."""

import difflib
import re
from collections import defaultdict
from pathlib import Path

from ncdbench.class_names import class_key, clean_label
from ncdbench.data.text import SEPARATORS, csv_rows, plain_cell, read_text, separator_of
from ncdbench.errors import UserError

HEADERS = {"class", "classes", "class name", "name", "names", "label", "labels", "known", "known classes"}


def read_class_list(path: Path, classes: list[str]) -> list[str]:
    """The classes that the file names, in the order of `classes`."""
    spellings = defaultdict(set)
    for name in classes:
        spellings[loose_name(name)].add(name)

    def matches(text: str) -> set[str]:
        same = spellings.get(loose_name(text), set())
        return same & {clean_label(text)} or same

    chosen: set[str] = set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.strip()
        if line.startswith("#") and not matches(line):
            continue
        for name in [line] if matches(line) else _cells(line, path):
            found = matches(name)
            if len(found) == 1:
                chosen |= found
            elif found or chosen or loose_name(name) not in HEADERS:
                nearest = difflib.get_close_matches(name, found or classes, n=1, cutoff=0)[0]
                raise UserError(
                    f"{path}, line {number}: '{name[:80]}' is not a class of this data. Did you mean "
                    f"'{nearest}'? Write one name a line, and start any other line with #."
                )
    return [name for name in classes if name in chosen]


def spoken(name: str) -> str:
    """'Black footed Albatross' for '001.Black_footed_Albatross'."""
    return re.sub(r"^\d+\.(?=[^\W\d])", "", name).replace("_", " ")


def loose_name(name: str) -> str:
    return class_key(" ".join(spoken(clean_label(name)).casefold().split()))


def _cells(line: str, path: Path) -> list[str]:
    """The names in a line that a spreadsheet has saved, or that lists several."""
    rows = csv_rows(line, separator_of(line, path), path, open_quotes={}) if line.strip(SEPARATORS + ' "') else ()
    return [plain_cell(cell) for _, cells in rows for cell in cells if cell]
