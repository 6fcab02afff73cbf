"""Which photo each row of a labels file means, also after the photo was moved or renamed."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ncdbench.console import note, warn
from ncdbench.curation.labels_file import JUNK, Entry
from ncdbench.data.check import examine_images, remembered_fingerprints
from ncdbench.data.images import Images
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
        found = examine_images(self.images, self.rows, quiet=True).fingerprints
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

    def find(self, entries: Sequence[Entry]) -> list[int | None]:
        """The row of each entry's photo."""
        folder = self.images.folder.absolute() if isinstance(self.images, FileImages) else None
        names = [self._relative(entry.image, folder) for entry in entries]
        lost = [name for name in names if name not in self._by and "\0" not in name]
        before = (
            dict(zip(lost, remembered_fingerprints([folder / name for name in lost]), strict=True)) if folder else {}
        )
        return [
            self._row(name, entry.fingerprint or before.get(name)) for name, entry in zip(names, entries, strict=True)
        ]

    def _relative(self, image: str, folder: Path | None) -> str:
        if (name := composed(image)) in self._by:
            return name
        name = posixpath.normpath(name.replace("\\", "/"))
        return name.removeprefix(f"{composed(folder.as_posix())}/") if folder else name

    def _row(self, name: str, fingerprint: int | None) -> int | None:
        named, same = self._by.get(name, []), self._by.get(fingerprint, [])
        if found := [row for row in named if row in same] or same or named:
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
    unknown, conflicts, moved = [], [], 0
    for entry, row in zip(entries, rows, strict=True):
        if not entry.label:
            continue
        if row is None:
            unknown.append(entry.image or f"(no image, label {entry.label})")
        elif (other := chosen.setdefault(row, entry)).label.casefold() != entry.label.casefold():
            conflicts.append(f"{finder.images.names[row]} is '{other.label}' and '{entry.label}'")
        else:
            moved += composed(entry.image) != composed(finder.images.names[row])
    if conflicts:
        raise UserError(f"{path} gives photos two labels. Keep one row of each: {some(conflicts, LISTED)}.")
    if unknown:
        warn(f"{len(unknown)} images in {path} are not in the data, and are left out: {some(unknown, LISTED)}")
    if moved:
        note(f"{moved} photos of {path} were found under another path.")
    return chosen


def spellings(classes: Sequence[str], labels: Iterable[str]) -> dict[str, str]:
    """For each typed label, its class: one that differs only in letter case is the same, and may be `JUNK`."""
    first = {JUNK: JUNK} | {name.casefold(): name for name in reversed(classes)}
    return {label: label if label in classes else first.setdefault(label.casefold(), label) for label in labels}
