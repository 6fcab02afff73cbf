"""Which labels are classes, and which spellings are one class. Tables, arrays and folders all ask here."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ncdbench.console import note, warn

# Zero-width space, word joiner, byte order mark, soft hyphen, direction marks. Joiners stay: they spell words.
INVISIBLE = re.compile("[\u200b\u2060\ufeff\u00ad\u200e\u200f\u202a-\u202e\u2066-\u2069]")
UNNAMED = re.compile(r"novel-\d+", re.IGNORECASE)
# What people, Python, databases and spreadsheets write for a missing value.
NO_LABEL_WORD = re.compile(
    r"[?\-\u2013\u2014.\s]+|-(1|999+)(\.0+(e\+00)?|,0)?|<na>|\\n|\(blank\)|\[\]|(?-i:NaT|TBD|TODO)"
    r"|[<(\[]?(none|nan|null|#?n/a|n\.a\.?|undefined|unassigned|unlabell?ed|not[ _-]labell?ed|no[ _-]label)[>)\]]?"
    r"|#(ref!|value!|name\?|div/0!|num!|null!|nv|n/[bd])",
    re.IGNORECASE,
)
MAYBE_A_CLASS = ("na", "unknown", "unidentified", "unclassified", "unsorted")  # R's missing value is also North America
WHOLE_NUMBER = re.compile(r"([+-]?)0*(\d+)(?:\.0+|,0)?")
SHORTEST_SLIP, LONGEST_SLIP = 4, 100


def clean_label(text: str) -> str:
    """One spelling for labels that look the same: composed accents, single plain spaces, nothing invisible."""
    return unicodedata.normalize("NFC", " ".join(INVISIBLE.sub("", text).split()))


def label_text(label: Any) -> str:
    """A value from an array or a DataFrame as text. Empty for a missing one and for the number -1."""
    if isinstance(label, bytes):
        label = label.decode(errors="replace")
    if isinstance(label, str):
        return clean_label(label)
    if str(label) in ("None", "nan", "<NA>", "NaT", "-1", "-1.0"):
        return ""
    return str(label).removesuffix(".0")  # one missing value turns a column of integers into floats


def is_unnamed(label: str) -> bool:
    """Whether it stands for a cluster that has no name yet."""
    return bool(UNNAMED.fullmatch(label))


def means_no_label(label: str) -> bool:
    return not label or bool(NO_LABEL_WORD.fullmatch(label))


def class_key(label: str) -> str:
    """Equal for the spellings of one class. A single letter keeps its case, since `a` and `A` are two shapes."""
    if number := WHOLE_NUMBER.fullmatch(label):
        return number[1] + number[2]
    return label if len(label) == 1 else unicodedata.normalize("NFKC", label).lower().replace("’", "'")


def tidy_labels(labels: Sequence[str], where: Callable[[int], str] = "row {}".format) -> list[str]:
    """Each label's class, or "" for none. `where` names a row for a message."""
    counts = Counter(labels)
    none = no_classes(counts) | set(filter(is_unnamed, counts))
    if words := sorted(none - {""}):
        note(f"These labels name no class, so their rows are unlabelled: {some(map(repr, words))}.")
    first = {label: row for row, label in reversed(list(enumerate(labels)))}
    sizes = {label: count for label, count in counts.items() if label not in none}
    spelt = one_spelling(sizes, (), lambda label: where(first[label]))
    return [spelt.get(label, "") for label in labels]


def no_classes(counts: Mapping[str, int]) -> set[str]:
    """The labels that mark a row without a label.

    `NA` does where no cell is empty, and it outnumbers every class or stands beside other such words.
    """
    none = set(filter(means_no_label, counts))
    largest = max((n for k, n in counts.items() if k not in none and k.lower() not in MAYBE_A_CLASS), default=0)
    doubtful = [label for label in counts if label.lower() in MAYBE_A_CLASS]
    missing = {label for label in doubtful if "" not in none and (none or counts[label] > largest)}
    for label in doubtful:
        if label in missing:
            warn(f"'{label}' is read as no label. If it is a class, give it another name.")
        else:
            warn(f"'{label}' is read as a class. If it means no label, leave those labels empty.")
    return none | missing


def one_spelling(
    counts: Mapping[str, int], classes: Collection[str] = (), where: Callable[[str], str] | None = None
) -> dict[str, str]:
    """Each label's class: the one among `classes` that it spells, or else its commonest spelling."""
    ranked = sorted(counts, key=lambda label: (not label.startswith("0"), "." in label, -counts[label], label))
    first: dict[str, str] = {}
    for label in (*classes, *ranked):
        first.setdefault(class_key(label), label)
    given = set(classes)
    spelt = {label: label if label in given else first[class_key(label)] for label in counts}
    if joined := [f"'{label}' as '{name}'" for label, name in spelt.items() if label != name]:
        note(f"Labels that differ only in letter case or in a number's form are one class: {some(joined)}.")
    sizes: Counter[str] = Counter()
    for label, name in spelt.items():
        sizes[name] += counts[label]
    slips = [
        f"'{rare}'{f' ({where(rare)})' if where else ''} may be '{common}'" for rare, common in _slips(sizes, given)
    ]
    if slips:
        warn(f"Some labels are one slip away from another class, and count as classes of their own: {some(slips)}.")
    return spelt


def _slips(sizes: Mapping[str, int], classes: set[str]) -> Iterator[tuple[str, str]]:
    """Each new name that is one typing slip from one of `classes`, or from a name with twice its rows."""
    # Two names one slip apart become equal when at most one letter is taken from each.
    commonest: dict[str, list[str]] = defaultdict(list)
    for name in (*sorted(classes), *sorted(sizes, key=lambda name: -sizes[name])):
        for shorter in _shortened(name):
            if len(commonest[shorter]) < 3:
                commonest[shorter].append(name)
    for rare in sorted(sizes.keys() - classes):
        near = sorted({name for shorter in _shortened(rare) for name in commonest[shorter]})
        for name in near:
            if (name in classes or sizes[name] >= 2 * sizes[rare]) and _is_slip(rare.lower(), name.lower()):
                yield rare, name
                break


def _shortened(name: str) -> set[str]:
    name = name.lower()
    if not SHORTEST_SLIP - 1 <= len(name) <= LONGEST_SLIP:
        return set()
    return {name[:place] + name[place + 1 :] for place in range(len(name) + 1)}


def _is_slip(one: str, other: str) -> bool:
    """A letter added, lost, changed or swapped with the next. `site 1` and `site 2` are none, nor `B` and `C`."""
    if max(len(one), len(other)) < SHORTEST_SLIP or re.findall(r"\d+|\b\w\b", one) != re.findall(r"\d+|\b\w\b", other):
        return False
    start = next((place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(one) - 1)
    a, b = one[start:], other[start:]
    return one == other[:-1] or a[1:] in (b, b[1:]) or a == b[1:] or a[1::-1] + a[2:] == b or one[:-1] == other


def some(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
