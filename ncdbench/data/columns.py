"""Which columns of a table hold the pictures, the labels and the split."""

import ast
import json
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ncdbench.class_names import clean_label
from ncdbench.console import note
from ncdbench.data import heads
from ncdbench.data.addresses import names_a_picture
from ncdbench.data.sheet import Sheet, cell_text
from ncdbench.data.table import some
from ncdbench.data.text import plain_cell, plain_head
from ncdbench.errors import UserError

SAMPLE = 40
TRAIN, VALIDATION, TEST = "train", "validation", "test"
PARTS = {
    **dict.fromkeys(["", "train", "training", "trn", "tr", "trainval", "trainvalid", "trainvalidation"], TRAIN),
    **dict.fromkeys(["labelled", "labeled", "unlabelled", "unlabeled", "pool", "pile"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev", "development", "va"], VALIDATION),
    **dict.fromkeys(["test", "testing", "tst", "te", "eval", "evaluation", "holdout", "heldout"], TEST),
    **dict.fromkeys(["publictest", "privatetest", "testdev"], TEST),
}
YES, NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
PARTS_BY_FLAG = {
    **dict.fromkeys(["istrain", "istraining", "istrainingimage", "istrainingimg"], (TRAIN, TEST)),
    **dict.fromkeys(["istest", "test"], (TEST, TRAIN)),
    **dict.fromkeys(["isval", "isvalidation"], (VALIDATION, TRAIN)),
}

Leads = Callable[[Sequence[str]], int]  # how many of these addresses lead to a photo


@dataclass(frozen=True)
class Pictures:
    """The column of pictures, and the column of their folders where a table keeps those apart."""

    place: int
    folder: int | None = None

    def address(self, row: list[str]) -> str:
        name = plain_cell(row[self.place])
        if self.folder is None or not name or "/" in name or "\\" in name:
            return name
        return f"{folder}/{name}" if (folder := plain_cell(row[self.folder]).rstrip("/\\")) else name


def named_column(sheet: Sheet, head: str, option: str) -> int:
    place = sheet.header.index(head) if head in sheet.header else sheet.place(head)
    if place is None:
        raise UserError(f"{sheet.source} has no column '{head}', which {option} names. It has: {_heads(sheet)}.")
    return place


def picture_column(sheet: Sheet, leads: Leads | None, named: str | None = None) -> Pictures | None:
    """The column whose cells lead to photos. Where none does, the one that looks as if it should."""
    every = range(len(sheet.header))
    step = max(1, len(sheet.rows) // SAMPLE)
    sample = sheet.rows[::step]
    cells = [[cell for row in sample if (cell := plain_cell(row[place]))] for place in every]
    by_head = [place for head in heads.IMAGE_HEADS if (place := sheet.place(head)) is not None]
    by_suffix = [place for place in dict.fromkeys([*by_head, *every]) if any(map(names_a_picture, cells[place]))]
    folder = sheet.place(*heads.FOLDER_HEADS)

    def hits(pictures: Pictures) -> int:
        return leads([pictures.address(row) for row in sample]) if leads else 0

    def with_folder(place: int) -> Pictures:
        usual = [Pictures(place, folder)] * (folder not in (None, place, *by_suffix)) + [Pictures(place)]
        if hits(best := max(usual, key=hits)) >= len(cells[place]):
            return best
        return max([best, *(Pictures(place, other) for other in every if other not in (place, *by_suffix))], key=hits)

    if named:
        return with_folder(named_column(sheet, named, "--image-column"))
    for place in by_head:
        if hits(pictures := with_folder(place)):
            return pictures
    # Names without a suffix are tried last, since a column of row numbers leads to 1.jpg as well.
    found = {pictures: hits(pictures) for pictures in map(with_folder, by_suffix)}
    if not any(found.values()) and not by_head:
        distinct = [place for place in every if len(set(cells[place])) == len(cells[place])]
        found |= {Pictures(place): count for place in distinct if (count := hits(Pictures(place)))}
    best = [pictures for pictures, count in found.items() if count == max(found.values())]
    if len(best) > 1 and best[0].place not in by_head:
        raise UserError(
            f"{sheet.source} has several columns of pictures: {_heads(sheet, [each.place for each in best])}. "
            "Choose one with --image-column."
        )
    return best[0] if best else with_folder(by_head[0]) if by_head else None


def no_pictures(sheet: Sheet) -> UserError:
    return UserError(
        f"{sheet.source} has no column of pictures, only: {_heads(sheet)}. "
        "Start it with the header image,label or name the column with --image-column."
    )


def label_column(sheet: Sheet, taken: Collection[int | None], named: str | None = None, ask: bool = True) -> int | None:
    """The column of labels where that is plain, and None where the table has no other columns than those `taken`."""
    if named:
        return named_column(sheet, named, "--label-column")
    if (place := sheet.place(*heads.LABEL_HEADS)) is not None:
        twins = [other for other, head in enumerate(sheet.header) if head == sheet.header[place] and other != place]
        if any(sheet.column(twin) != sheet.column(place) for twin in twins):
            raise UserError(f"{sheet.source} has two columns headed '{sheet.header[place]}'. Give one another head.")
        return place
    if sheet.place("cluster", "source") is not None and (place := sheet.place("name")) not in (None, *taken):
        return place  # as in our own predictions.csv and collection.csv
    free = [place for place, head in enumerate(sheet.header) if place not in taken]
    likely = [place for place in free if plain_head(sheet.header[place]) in heads.LIKELY_LABEL_HEADS]
    filled = [place for place in free if any(row[place] for row in sheet.rows)]
    likely = [place for place in likely if place in filled] or likely[:1]
    likely = likely or [place for place in filled if any('"choices"' in row[place] for row in sheet.rows)]
    if ask and not likely and len(filled) == 1 and _reads_as_labels(sheet, filled[0]):
        likely = filled
    if len(likely) == 1:
        note(f"The labels of {sheet.source} are taken from its column '{sheet.header[likely[0]]}'.")
        return likely[0]
    if not filled or not (ask or likely):
        return None
    examples = (f"'{sheet.header[p]}' ({next(filter(None, sheet.column(p)), '')[:20]})" for p in likely or filled)
    raise UserError(
        f"{sheet.source} has no column named label. Say which one holds the labels with --label-column, "
        f"or add --no-labels if none does. It has: {some(examples, 12)}."
    )


def _reads_as_labels(sheet: Sheet, place: int) -> bool:
    """Words that repeat, under a head that does not say they are something else."""
    cells = list(filter(None, sheet.column(place)))
    is_circumstance = any(word in plain_head(sheet.header[place]) for word in heads.CIRCUMSTANCES)
    return not is_circumstance and 2 * len(set(cells)) <= len(cells) and not any(re.search(r"\d", c) for c in cells)


def labels_in(sheet: Sheet, place: int | None) -> list[str]:
    """Each row's label, out of any list or JSON that a labelling tool has put around it."""
    cells = sheet.column(place)
    label_of: dict[str, str] = {}
    for line, cell in zip(sheet.lines, cells, strict=True):
        if cell not in label_of:
            if len(labels := set(_unwrapped(cell))) > 1:
                raise UserError(f"{sheet.where(line)}: a photo has one label, not {some(sorted(labels))}. Keep one.")
            label_of[cell] = clean_label(labels.pop()) if labels else ""
    return [label_of[cell] for cell in cells]


def refuse_open_quotes(sheet: Sheet, *places: int | None) -> None:
    """In the user's own columns a stray quote does no harm; in a name it would make a class."""
    if lines := [line for line, place in sheet.open_quotes.items() if place in places]:
        raise UserError(f"{sheet.where(lines[0])}: a name starts with a quote left open. Close or delete the quote.")
    for place in filter(lambda place: place is not None and sheet.encoding, places):
        for line, cell in zip(sheet.lines, sheet.column(place), strict=True):
            if "\n" in cell and not cell.startswith(("{", "[")):
                raise UserError(f"{sheet.where(line)}: a name spans several lines. Look for a quote left open.")


def _unwrapped(cell: str) -> list[str]:
    if cell.startswith(("{", '["', "['", "[{", "[[", "[]")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return _leaves(parse(cell))
    return [cell]


def _leaves(value: Any) -> list[str]:
    if isinstance(value, list):
        return [leaf for part in value for leaf in _leaves(part)]
    if isinstance(value, dict):
        if not (keys := [key for key in value if re.search("choices|label|taxonomy", str(key))]):
            raise ValueError("no label in it")
        found = value[keys[0]]
        return _leaves([path[-1] for path in found] if keys[0] == "taxonomy" else found)
    return [cell_text(value)]


def split_column(sheet: Sheet, taken: Collection[int | None]) -> int | None:
    """The column that says which rows are for training, and which for validation or testing."""
    for place, head in enumerate(map(plain_head, sheet.header)):
        if place in taken or head in heads.LABEL_HEADS:
            continue
        if head == "split":
            return place
        if head in PARTS_BY_FLAG:
            if all(cell.lower() in (*YES, *NO) for cell in sheet.column(place)):
                return place
        elif all(_part(row[place]) for row in sheet.rows):
            parts = {_part(cell) for cell in set(sheet.column(place)) if cell}
            if parts - {TRAIN} and (head in heads.SPLIT_HEADS or TRAIN in parts):
                return place
    return None


def parts_in(sheet: Sheet, place: int | None) -> list[str]:
    """For each row TRAIN, VALIDATION or TEST."""
    cells = sheet.column(place)
    if place is not None and (flag := PARTS_BY_FLAG.get(plain_head(sheet.header[place]))):
        return [flag[cell.lower() in NO] for cell in cells]
    part_of = {cell: _part(cell) for cell in set(cells)}
    for line, cell in zip(sheet.lines, cells, strict=True):
        if not part_of[cell]:
            raise UserError(
                f"{sheet.where(line)}: the split '{cell[:40]}' is not train, validation or test. "
                "Write one of those, or give the column another head if it means something else."
            )
    return [part_of[cell] for cell in cells]


def _part(cell: str) -> str:
    """Also of `Test set` and `val2017`. Empty for another word."""
    word = plain_head(cell)
    return PARTS.get(re.sub(r"(?<=[a-z])(set|data|\d+)$", "", word), "")


def _heads(sheet: Sheet, places: Sequence[int] | None = None) -> str:
    return some((f"'{sheet.header[place]}'" for place in places or range(len(sheet.header))), 12)
