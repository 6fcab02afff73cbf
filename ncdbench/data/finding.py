"""Which photo each row of a labels file means, also after the photo was moved or renamed."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ncdbench.console import note, warn
from ncdbench.data.check import remembered_fingerprints, scan_images
from ncdbench.data.images import Images
from ncdbench.data.labels_file import JUNK, Entry, LabelsFile
from ncdbench.data.table import FileImages, composed, some
from ncdbench.errors import UserError

LISTED = 10


@dataclass(frozen=True)
class Finder:
    images: Images
    rows: np.ndarray  # of `images` that may be labelled

    @cached_property
    def fingerprints(self) -> dict[int, int]:
        """By row, of the pictures that are files."""
        if not isinstance(self.images, FileImages):
            return {}
        found = scan_images(self.images, self.rows, quiet=True).fingerprints
        return {row: number for row, number in zip(self.rows.tolist(), found.tolist(), strict=True) if number}

    @cached_property
    def _by(self) -> dict[object, list[int]]:
        """Rows by name, by name in any letter case, by file name alone and by content."""
        found: dict[object, list[int]] = defaultdict(list)
        for row in self.rows.tolist():
            name = composed(self.images.names[row])
            for key in (name, ("folded", name.casefold()), ("file", posixpath.basename(name).casefold())):
                found[key].append(row)
        for row, fingerprint in self.fingerprints.items():
            found[fingerprint].append(row)
        return dict(found)

    def mark(self, row: int, label: str) -> int | None:
        """The fingerprint to save. Junk that is one of several copies gets none: deleted, it would mean another."""
        fingerprint = self.fingerprints.get(row)
        return 0 if label == JUNK and len(self._by.get(fingerprint, [])) > 1 else fingerprint

    def find(self, entries: Sequence[Entry]) -> list[int | None]:
        """The row of each entry's photo."""
        folder = self.images.folder.absolute() if isinstance(self.images, FileImages) else None
        names = [self._relative(entry.image, folder) for entry in entries]
        lost = [name for name in names if name not in self._by and "\0" not in name]
        before = (
            dict(zip(lost, remembered_fingerprints([folder / name for name in lost]), strict=True)) if folder else {}
        )
        sought = [
            (name, before.get(name) if entry.fingerprint is None else entry.fingerprint)
            for name, entry in zip(names, entries, strict=True)
        ]
        # A photo that lies where its own row says is not one that has moved there.
        at_home = {row for name, mark in sought for row in self._by.get(name, []) if self.fingerprints.get(row) == mark}
        return [self._row(name, fingerprint, at_home) for name, fingerprint in sought]

    def _relative(self, image: str, folder: Path | None) -> str:
        if (name := composed(image)) in self._by:
            return name
        name = posixpath.normpath(name.replace("\\", "/"))
        return name.removeprefix(f"{composed(folder.as_posix())}/") if folder else name

    def _row(self, name: str, fingerprint: int | None, at_home: set[int]) -> int | None:
        named, same = self._by.get(name, []), self._by.get(fingerprint, [])
        if found := [row for row in named if row in same] or [row for row in same if row not in at_home] or named:
            return found[0]
        if fingerprint:  # the photo is gone, and one of a like name is another
            return None
        for key in (("folded", name.casefold()), ("file", posixpath.basename(name).casefold())):
            if len(found := self._by.get(key, [])) == 1:
                return found[0]
        return None


def settle(path: Path, entries: Sequence[Entry], rows: Sequence[int | None], finder: Finder) -> dict[int, Entry]:
    """Each labelled photo's entry. Names the rows that mean no photo, and refuses two labels for one."""
    chosen: dict[int, Entry] = {}
    unknown, conflicts, moved, changed = [], [], [], []
    for entry, row in zip(entries, rows, strict=True):
        if not entry.label:
            continue
        if row is None:
            if entry.label.casefold() != JUNK or entry.fingerprint is None:  # deleting junk is no mistake
                unknown.append(entry.image or f"(no image, label {entry.label})")
        elif (other := chosen.setdefault(row, entry)).label.casefold() != entry.label.casefold():
            conflicts.append(f"{finder.images.names[row]} is '{other.label}' and '{entry.label}'")
        elif composed(entry.image) != composed(finder.images.names[row]):
            moved.append(f"{entry.image} as {finder.images.names[row]}")
        elif entry.fingerprint and entry.fingerprint != finder.fingerprints.get(row):
            changed.append(entry.image)
    if conflicts:
        raise UserError(f"{path} gives photos two labels. Keep one row of each: {some(conflicts, LISTED)}.")
    if unknown:
        warn(f"{len(unknown)} images in {path} are not in the data, and are left out: {some(unknown, LISTED)}")
    if moved:
        note(f"{len(moved)} photos of {path} were found under another path: {some(moved, 3)}")
    if changed:
        warn(f"{len(changed)} photos have changed since {path} labelled them, and keep that label: {some(changed)}")
    return chosen


def spellings(classes: Sequence[str], labels: Iterable[str]) -> dict[str, str]:
    """For each typed label, its class: one that differs only in letter case is the same, and may be `JUNK`."""
    first = {JUNK: JUNK} | {name.casefold(): name for name in reversed(classes)}
    return {label: label if label in classes else first.setdefault(label.casefold(), label) for label in labels}


def read_labels(paths: Iterable[Path], finder: Finder, in_folders: Container[int]) -> dict[int, Entry]:
    """Each row's entry; a later file wins. A label that nobody checked gives way to a folder's."""
    chosen: dict[int, Entry] = {}
    for path in paths:
        entries = LabelsFile.read(path).entries()
        chosen |= settle(path, entries, finder.find(entries), finder)
    return {row: entry for row, entry in chosen.items() if entry.checked or row not in in_folders}
