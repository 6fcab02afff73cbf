"""Undoing what a spreadsheet does to a class name that looks like a number or a date."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from ncdbench.class_names import some
from ncdbench.console import warn
from ncdbench.errors import UserError

# As English, German, French, Spanish, Italian and Dutch spreadsheets shorten them.
MONTHS = (
    *("jan|janv|ene|gen", "feb|févr", "mar|march|mär|mrz|mars|mrt", "apr|avr|abr", "may|mai|mag|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|août|ago", "sep|sept|set", "oct|okt|ott", "nov", "dec|dez|déc|dic"),
)
_MONTH = "|".join(MONTHS)
WITH_MONTH = re.compile(rf"(\d{{1,2}})[-. ]+({_MONTH})\.?|({_MONTH})[-. ]*(\d{{1,4}})", re.IGNORECASE)
MADE_BY_A_SPREADSHEET = re.compile(rf"\d\d?(-|\. ?)({_MONTH})\.?|({_MONTH})-\d\d|\d[.,]\d+E\+\d\d", re.IGNORECASE)
NUMBERS = re.compile(r"(\d{1,4})[-/.](\d{1,2})(?:[-/.](\d{1,4}))?(?: 00:00(?::00)?)?")


def restored(labels: Collection[str], originals: Iterable[str], where: Callable[[str], str]) -> dict[str, str]:
    """The class that each damaged label was, if it is among `originals` or still stands beside it."""
    originals = set(originals)
    by_value = defaultdict(set)
    for name in originals | set(labels):
        if not _is_made(name):
            for value in _values(name):
                by_value[value].add(name)
    found, doubtful = {}, []
    for label in sorted(set(labels) - originals):
        was = {name for value in _values(label) for name in by_value[value]} - {label}
        # Beside `1.10`, a `1.1` is a class of its own; a spreadsheet would have left no `1.10`.
        was = was if _is_made(label) else {name for name in was & originals if len(name) > len(label)}
        if len(was) > 1:
            raise UserError(
                f"{where(label)}: '{label}' looks like a class name that a spreadsheet has changed, but it could be "
                f"{' or '.join(map(repr, sorted(was)))}. Type it again, in a column formatted as text."
            )
        if was:
            found[label] = was.pop()
        elif _is_made(label):
            doubtful.append(f"'{label}' ({where(label)})")
    if found:
        changes = some(f"'{label}' as '{name}' ({where(label)})" for label, name in found.items())
        warn(f"A spreadsheet seems to have changed class names, so we read {changes}. Format the column as text.")
    if doubtful:
        warn(
            f"These labels look like dates or numbers that a spreadsheet made of a name such as 3-4: {some(doubtful)}. "
            "If so, type them again, in a column formatted as text."
        )
    return found


def _is_made(name: str) -> bool:
    """A date or a number in a form that spreadsheets write. `1.2.3` is a code."""
    return bool(
        MADE_BY_A_SPREADSHEET.fullmatch(name)
        or ((date := NUMBERS.fullmatch(name)) and date[3] and (name.count(".") != 2 or len(date[3]) == 4))
    )


def _values(name: str) -> set[object]:
    """What a spreadsheet may take the name for: a number, or a date's two numbers in any order."""
    values: set[object] = set()
    if re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?", name, re.IGNORECASE):
        with suppress(ValueError):
            values.add(float(name.replace(",", ".")))
    if date := WITH_MONTH.fullmatch(name):
        word = (date[2] or date[3]).lower()
        month = next((number for number, words in enumerate(MONTHS, 1) if word in words.split("|")), 0)
        values.add(frozenset([month, int(date[1] or date[4]) % 100]))
    elif (date := NUMBERS.fullmatch(name)) and (date[3] or "." not in name):
        numbers = [int(number) for number in date.groups() if number]
        values.add(frozenset(n % 100 for n in numbers) if len(numbers) == 2 else frozenset(sorted(numbers)[:2]))
        if len(numbers) == 3:
            values.add(frozenset(numbers[1:] if numbers[0] > 31 else numbers[:2]))
    return values
