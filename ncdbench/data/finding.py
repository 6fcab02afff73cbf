"""Which photo each row of a labels file means. A label belongs to a picture, never to a path alone."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ncdbench.class_names import MAYBE_A_CLASS, is_unnamed, means_no_label, no_classes, one_spelling, some
from ncdbench.console import note, warn
from ncdbench.data.addresses import Locator, plain_path
from ncdbench.data.check import ADJUSTED, SHOWN_AS, Checked, remembered_fingerprints, scan_images
from ncdbench.data.images import Images
from ncdbench.data.labels_file import (
    ANY_PHOTO,
    JUNK,
    Entry,
    LabelsFile,
    fingerprint_text,
    parse_fingerprint,
    remember_classes,
    remembered_classes,
)
from ncdbench.data.likeness import look_alike
from ncdbench.data.remembered import recall, remember
from ncdbench.data.spreadsheets import restored
from ncdbench.data.table import FileImages, composed
from ncdbench.errors import UserError

LISTED = 10
NAMESAKES = ". The data has such file names under other paths. If those are the same pictures, correct the paths."


@dataclass(frozen=True)
class Finder:
    """Rows that are no files, such as features, are found by name alone."""

    images: Images
    rows: np.ndarray  # of `images` that may be labelled

    @cached_property
    def _folder(self) -> Path | None:
        return self.images.folder.absolute() if isinstance(self.images, FileImages) else None

    @cached_property
    def _checked(self) -> Checked:
        return scan_images(self.images, self.rows if self._folder else self.rows[:0], quiet=True)

    @cached_property
    def fingerprints(self) -> dict[int, int]:
        """By row, of the pictures that are files."""
        pairs = zip(self.rows.tolist(), self._checked.fingerprints.tolist(), strict=False)
        return {row: number for row, number in pairs if number}

    @cached_property
    def _copies(self) -> dict[int | None, list[int]]:
        found: dict[int | None, list[int]] = defaultdict(list)
        for row, fingerprint in self.fingerprints.items():
            found[fingerprint].append(row)
        return dict(found)

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self._folder, lambda: [self.images.names[row] for row in self.rows.tolist()])

    def leads(self, addresses: Sequence[str]) -> int:
        return sum(place is not None for place in self._locator.find(addresses, moved=True))

    def entry(self, row: int, label: str = "", checked: bool = True) -> Entry:
        """The row to save. Junk that is one of several copies stays: once deleted, it must not mean another."""
        fingerprint = self.fingerprints.get(row)
        stays = label == JUNK and len(self._copies.get(fingerprint, [])) > 1
        # A class that an earlier page let be named `None` is told from a typed `None` by its rows' lack of a look.
        look = b"" if label and means_no_label(label) else self._checked.looks.get(row, b"")
        return Entry(self.images.names[row], label, checked, fingerprint, "", look, stays)

    def named(self, addresses: Sequence[str], table: Path | None = None) -> list[int | None]:
        """The row that lies at each address today, whatever it shows."""
        is_inside = table is None or not self._folder or table.resolve().is_relative_to(self._folder.resolve())
        places = self._locator.find(addresses, moved=is_inside)
        rows = self.rows.tolist()
        return [None if place is None else rows[place] for place in places]

    def find(self, entries: Sequence[Entry], table: Path | None = None) -> list[int | None]:
        """The row of each entry's photo. `table` is the file that the entries were read from."""
        named = self.named([entry.image for entry in entries], table)
        if not self._folder:
            return named
        entries = [self._as_shown_today(entry) for entry in entries]
        # A photo that lies where its own row says is not one that has moved there.
        at_home = {row for entry, row in zip(entries, named, strict=True) if self._shows(row, entry)}
        sought = self._with_fingerprints(entries, named, table)
        at_home |= {row for entry, row in zip(sought, named, strict=True) if self._shows(row, entry)}
        found = [self._row(entry, row, at_home) for entry, row in zip(sought, named, strict=True)]
        if table:
            seen = {
                _key(entry): fingerprint_text(known if row is None else self.entry(row, entry.label))
                for entry, known, row in zip(entries, sought, found, strict=True)
                if entry.fingerprint is None and entry.label
            }
            remember(table, str(self._folder), {key: text for key, text in seen.items() if text})
        return found

    def _as_shown_today(self, entry: Entry) -> Entry:
        """A fingerprint also says whether the picture's tones are stretched, which is no part of its content."""
        other = (entry.fingerprint or 0) ^ SHOWN_AS[ADJUSTED]
        return entry._replace(fingerprint=other) if other in self._copies else entry

    def _shows(self, row: int | None, entry: Entry) -> bool:
        return row is not None and bool(entry.fingerprint) and self.fingerprints.get(row) == entry.fingerprint

    def _with_fingerprints(self, entries: Sequence[Entry], named: list[int | None], table: Path | None) -> list[Entry]:
        """A typed row has none, so it gets that of the photo which it meant when it was first read.

        That is the file it leads to from the table's own folder, else the one that lay at its path.
        """
        assert self._folder
        seen = (table and recall(table, str(self._folder))) or {}
        sought, beside, gone = list(entries), {}, {}
        is_apart = table is not None and table.resolve().parent != self._folder.resolve()
        for place, (entry, row) in enumerate(zip(entries, named, strict=True)):
            if entry.fingerprint is not None or "\0" in entry.image:
                continue
            if text := seen.get(_key(entry)):
                fingerprint, look, stays = parse_fingerprint(text)
                sought[place] = entry._replace(fingerprint=fingerprint, look=look, stays=stays)
            elif table and (is_apart or row is None) and (file := self._file_beside(table, entry.image, row)):
                beside[place] = file
            elif row is None:
                gone[place] = self._folder / plain_path(entry.image)
        if beside:
            others = scan_images(FileImages(Path(), list(beside.values())), np.arange(len(beside)), quiet=True)
            for number, (place, fingerprint) in enumerate(zip(beside, others.fingerprints.tolist(), strict=True)):
                sought[place] = sought[place]._replace(fingerprint=fingerprint, look=others.looks.get(number, b""))
        for place, fingerprint in zip(gone, remembered_fingerprints(list(gone.values())), strict=True):
            sought[place] = sought[place]._replace(fingerprint=fingerprint, stays=sought[place].label.lower() == JUNK)
        return sought

    def _file_beside(self, table: Path, address: str, row: int | None) -> str | None:
        assert self._folder
        file = table.absolute().parent / plain_path(address)
        is_ours = row is not None and Path(os.path.normpath(file)).is_relative_to(self._folder)
        return str(file) if not is_ours and os.path.isfile(file) else None  # noqa: PTH113 (any text is safe here)

    def _row(self, entry: Entry, named: int | None, at_home: Container[int | None]) -> int | None:
        if not entry.fingerprint or self._shows(named, entry):
            return named
        same = [] if entry.stays else self._copies.get(entry.fingerprint, [])
        if moved := [row for row in same if row not in at_home]:
            return moved[0]
        if same:  # the user copied another photo's row, and typed this name into it
            return named
        if named is None:  # it may have been converted to another format
            (named,) = self.named([posixpath.splitext(plain_path(entry.image))[0]])
        return named if named is not None and look_alike(entry.look, self._checked.looks.get(named, b"")) else None


def _key(entry: Entry) -> str:
    return f"{entry.image}\n{entry.label}"


def settle(
    path: Path | str | None,
    entries: Sequence[Entry],
    rows: Sequence[int | None],
    finder: Finder,
    classes: Collection[str] = (),
) -> dict[int, Entry]:
    """Each labelled photo's entry, with one spelling for each class. `classes` are those of the data.

    Names the rows that mean no photo, and refuses two labels for one.
    """
    source, names = path or "labels=", finder.images.names
    spelt = _classes(path, entries, classes)
    chosen: dict[int, Entry] = {}
    lost, conflicts, moved = [], [], []
    for entry, row in zip(entries, rows, strict=True):
        if not (label := spelt[entry.label]):
            continue
        if row is None:
            if label != JUNK or entry.fingerprint is None:  # deleting junk is no mistake
                lost.append(entry)
        elif (
            other := chosen.setdefault(row, entry if label == entry.label else entry._replace(label=label))
        ).label != label:
            conflicts.append(f"{names[row]} is '{other.label}' and '{label}' (line {entry.line})")
        elif entry.image != names[row] and not f"/{composed(plain_path(entry.image))}".endswith(
            f"/{composed(names[row])}"
        ):
            moved.append(f"{entry.image} as {names[row]}")
    if conflicts:
        raise UserError(f"{source} gives photos two labels. Keep one row of each: {some(conflicts, LISTED)}.")
    _warn_of_lost(source, lost, finder)
    if moved:
        note(f"{len(moved)} photos of {source} were found under another path: {some(moved, 3)}")
    return chosen


def _warn_of_lost(source: Path | str, lost: list[Entry], finder: Finder) -> None:
    namesakes = finder.named([posixpath.basename(plain_path(entry.image)) for entry in lost])
    at_path = finder.named([entry.image for entry in lost])
    replaced = [entry.image for entry, row in zip(lost, at_path, strict=True) if row is not None]
    unknown = [e.image or f"(no image, label {e.label})" for e, row in zip(lost, at_path, strict=True) if row is None]
    if replaced:
        warn(
            f"{len(replaced)} labels in {source} were given to other pictures than those that have these names here, "
            f"and are left out: {some(replaced, LISTED)}. If a row does mean the photo as it is now, write "
            f"'{ANY_PHOTO}' in its column 'fingerprint'."
        )
    if unknown:
        has_namesakes = sum(row is not None for row in namesakes) > len(replaced)
        warn(
            f"{len(unknown)} images in {source} are not in the data, and are left out: {some(unknown, LISTED)}"
            + NAMESAKES * has_namesakes
        )


def _classes(path: Path | str | None, entries: Sequence[Entry], classes: Collection[str]) -> dict[str, str]:
    """Each label's class, `JUNK`, the cluster that has no name yet, or "" for none."""
    counts = Counter(entry.label for entry in entries)
    line_of = {entry.label: entry.line for entry in reversed(entries)}

    def where(label: str) -> str:
        return f"{path}, line {line_of.get(label, 0)}" if path else f"labels=, row {line_of.get(label, 0)}"

    # A word such as `NA` is a class if the data has it, or if somebody gave that name in the page.
    named = {
        entry.label
        for entry in entries
        if not entry.typed and (entry.label.lower() in MAYBE_A_CLASS or (entry.fingerprint and not entry.look))
    }
    named = {label for label in named if label[:1].isalpha()} | set(classes)
    none = no_classes({label: count for label, count in counts.items() if label not in named})
    if words := sorted(none - {""}):
        warn(f"These labels name no class, and are passed over: {some(f'{word!r} ({where(word)})' for word in words)}")
    clusters = {label: label.lower() for label in counts if is_unnamed(label) and label not in classes}
    typed = counts.keys() - none - clusters.keys()
    earlier = remembered_classes(path) if isinstance(path, Path) else []
    was = restored(typed, [*classes, *earlier], where)
    sizes: Counter[str] = Counter()
    for label in typed:
        sizes[was.get(label, label)] += counts[label]
    spelt = one_spelling(sizes, [*classes, JUNK], where)
    if isinstance(path, Path):
        remember_classes(path, set(spelt.values()))
    return dict.fromkeys(none, "") | clusters | {label: spelt[was.get(label, label)] for label in typed}


def read_labels(
    sources: Iterable[Path | LabelsFile], finder: Finder, in_folders: Container[int], classes: Collection[str] = ()
) -> dict[int, Entry]:
    """Each row's entry; a later file wins. A label that nobody checked gives way to a folder's."""
    chosen: dict[int, Entry] = {}
    for source in sources:
        file = source if isinstance(source, LabelsFile) else LabelsFile.read(source, finder.leads)
        entries = file.entries()
        earlier = dict.fromkeys([*classes, *(e.label for e in chosen.values() if not is_unnamed(e.label))])
        chosen |= settle(file.path, entries, finder.find(entries, file.path), finder, earlier)
    return {row: entry for row, entry in chosen.items() if entry.checked or row not in in_folders}
