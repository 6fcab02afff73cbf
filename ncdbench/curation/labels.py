"""Keeping a collection and its labels files in step.

A file is never simply believed, since a spreadsheet may be saved long after it was opened. Each row that is written
carries the collection's version. What a file says now is compared with what it said at that version, and only the
differences are somebody's edits.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ncdbench import files
from ncdbench.class_names import is_unnamed, some
from ncdbench.curation.journal import Journal
from ncdbench.curation.photos import Photos
from ncdbench.curation.state import State
from ncdbench.data.finding import settle
from ncdbench.data.labels_file import Entry, LabelsFile

DATA, USUAL, IN_MEMORY = "the data", "the usual file", "labels="
UNREAD = "unread"
NEVER = -1  # a version before there was any label


class Said(NamedTuple):
    """What some source says of each photo. An empty label says nothing."""

    labels: np.ndarray
    checked: np.ndarray

    @classmethod
    def nothing(cls, photos: int) -> Self:
        return cls(np.full(photos, "", object), np.zeros(photos, bool))

    @classmethod
    def by(cls, state: State) -> Self:
        return cls(state.spelt(state.records["label"]), state.records["checked"].copy())

    @classmethod
    def of_entries(cls, photos: Photos, by_row: Mapping[int, Entry]) -> Self:
        said = cls.nothing(len(photos))
        for photo, entry in zip(photos.of_rows(list(by_row)).tolist(), by_row.values(), strict=True):
            if photo >= 0:
                said.labels[photo], said.checked[photo] = entry.label, entry.checked
        return said

    def differs(self, other: "Said") -> np.ndarray:
        return (self.labels != other.labels) | (self.checked != other.checked)


def layered(data: Said, *files: Said) -> Said:
    """A later source wins, but a label that nobody checked gives way to the data's own."""
    labels, checked = data
    for file in files:
        wins = (file.labels != "") & (file.checked | (data.labels == ""))
        labels, checked = np.where(wins, file.labels, labels), np.where(wins, file.checked, checked)
    return Said(labels, checked)


@dataclass
class Source:
    """Labels as they were last read."""

    key: str
    said: Said
    base: int = 0  # the version that its rows were written at; 0 if they are not this collection's


@dataclass
class Table(Source):
    """A labels file, or a table in a program's memory."""

    path: Path | None = None
    read: Callable[[], LabelsFile] = field(kw_only=True)
    file: LabelsFile | None = None  # None until it is read, and after a failed write
    stamp: object = UNREAD
    lines: np.ndarray = field(init=False)  # the photo of each of the file's rows, or -1

    def stamp_today(self) -> object:
        with suppress(FileNotFoundError):
            if self.path:
                stat = self.path.stat()
                return stat.st_mtime_ns, stat.st_size, stat.st_ino
        return None

    @property
    def has_changed(self) -> bool:
        """A file that has vanished has not, since editors replace a file in two steps."""
        return self.file is None or self.stamp_today() not in (self.stamp, None)


class Labels:
    """The data's own labels, the usual labels file, and on top of them those that were named with --labels."""

    def __init__(self, photos: Photos, journal: Journal, usual: Path) -> None:
        self.photos, self.journal = photos, journal
        self.usual = self.home = self.table(usual, {}, USUAL)  # the home is the file that is written
        self.sources: list[Source] = [Source(DATA, Said(photos.given, photos.given != "")), self.usual]
        self.was_written = False

    def table(self, labels: Any, columns: Mapping[str, str], key: str = "") -> Table:
        nothing, leads = Said.nothing(len(self.photos)), self.photos.finder.leads
        if isinstance(labels, Path):
            return Table(
                key or str(labels), nothing, path=labels, read=lambda: LabelsFile.read(labels, leads, **columns)
            )
        return Table(IN_MEMORY, nothing, read=lambda: LabelsFile.of(labels, leads, **columns))

    @property
    def changed(self) -> list[Table]:
        return [each for each in self.sources if isinstance(each, Table) and each.has_changed]

    def read(self, state: State) -> None:
        for table in self.changed:
            stamp, file, finder = table.stamp_today(), table.read(), self.photos.finder
            entries = file.entries()
            rows = finder.find(entries, table.path)
            beneath = takewhile(lambda source: source is not table, self.sources)  # noqa: B023
            classes = [name for source in beneath for name in sorted(set(source.said.labels.tolist()))]
            classes += sorted({state.names[code] for code in state.present()} & {entry.label for entry in entries})
            chosen = settle(table.path, entries, rows, finder, [n for n in classes if n and not is_unnamed(n)])
            table.said = Said.of_entries(self.photos, chosen)
            ours = (re.fullmatch(rf"v(\d+)-{self.journal.name}", mark) for mark in {entry.saved for entry in entries})
            table.base = max((int(found[1]) for found in ours if found), default=0)
            if not entries:
                # Whoever deletes the file takes back all that it held. Later on, it is only being saved.
                table.base = self._written(table) if table.stamp == UNREAD else NEVER
            if table.base > self.journal.version():  # the journal was put back from a backup
                table.base = 0
            table.file, table.lines, table.stamp = file, self.photos.of_rows(rows), stamp
            if table.path and file.is_ours and can_write(table.path) and table is self.sources[-1]:
                self.home = table

    def take_edits(self, state: State) -> str:
        """Makes in `state` the edits that the sources have had, and says what they were."""
        then = [self.recall(state, source.key, source.base) for source in self.sources]
        for source, earlier in zip(self.sources, then, strict=True):
            if source.said.differs(earlier).any() and source.base != NEVER:
                stored = [column[source.said.labels != ""].tolist() for column in (state.pictures, *source.said)]
                self.journal.set_note(f"read {source.key} {source.base}", stored)
        return _merge(state, layered(*then), self._said(), self.home.base > 0)

    @property
    def is_old(self) -> bool:
        """Whether the home file was saved from a copy that had been opened before it was last written."""
        return 0 <= self.home.base < self._written(self.home)

    def _written(self, table: Table) -> int:
        return self.journal.note(f"written {table.key}") or 0

    def _said(self, until: Source | None = None) -> Said:
        end = next((place + 1 for place, source in enumerate(self.sources) if source is until), None)
        return layered(*(source.said for source in self.sources[:end]))

    def recall(self, state: State, key: str, base: int) -> Said:
        """What a source said when it was last read, or else when it was written."""
        if (stored := self.journal.note(f"read {key} {base}")) is None:
            return Said.by(self.journal.replayed(state.pictures, base))
        said, photos = Said.nothing(len(self.photos)), state.photos_of(stored[0])
        for values, column in zip(said, stored[1:], strict=True):
            values[photos[photos >= 0]] = np.array(column, values.dtype)[photos >= 0]
        return said

    def write(self, state: State) -> None:
        """Brings the home file up to `state`, unless the sources say the same already."""
        home, wanted = self.home, Said.by(state)
        due = wanted.differs(self._said(home)) & wanted.differs(home.said)
        if home.file is None or not (due & wanted.differs(self._said())).any():
            return
        finder, rows, mark = self.photos.finder, self.photos.rows.tolist(), f"v{state.version}-{self.journal.name}"
        added = np.setdiff1d(np.flatnonzero(due), home.lines)
        places: list[tuple[int | None, int]] = [each for each in enumerate(home.lines.tolist()) if each[1] >= 0]
        places += [(None, photo) for photo in added.tolist()]
        # A row that is only a question stays one, and does not repeat a label from beneath.
        labels = np.where(due | (home.said.labels != ""), wanted.labels, "")
        checked = wanted.checked & (labels != "")
        file, home.file = home.file, None
        file.put(
            [
                (line, finder.entry(rows[photo], labels[photo], bool(checked[photo]))._replace(saved=mark))
                for line, photo in places
            ]
        )
        if home.stamp_today() not in (home.stamp, None):  # it was saved meanwhile, and has to be read first
            return
        file.write()
        home.file, home.lines, home.stamp = file, np.concatenate([home.lines, added]), home.stamp_today()
        home.said, home.base = Said(labels, checked), state.version
        self.journal.set_note(f"written {home.key}", state.version)
        self.was_written = True


def _merge(state: State, then: Said, now: Said, is_dated: bool) -> str:
    """`is_dated` says that the file was written by this collection, so that what differs from `then` is newer."""
    present, edited = Said.by(state), then.differs(now)
    relabelled = now.labels != then.labels
    is_newer = (present.labels != then.labels) & (present.labels != now.labels)
    refused = is_newer & (~relabelled | (now.labels == "") | (present.checked & (is_dated | ~now.checked)))
    # One row that is given another label was looked at. A name that is replaced throughout was not.
    remaining = set(now.labels.tolist()) - {""}
    looked_at = relabelled & np.array([label in remaining for label in then.labels.tolist()], bool)
    checked = np.where(now.checked != then.checked, now.checked, present.checked & ~is_newer | now.checked) | looked_at
    taken = edited & ~refused & present.differs(Said(now.labels, checked & (now.labels != "")))
    records, groups = state.records, state.groups
    records["label"][taken] = [state.code(label) for label in now.labels[taken]]
    records["checked"][taken] = (checked & (now.labels != ""))[taken]
    records["picked"][taken] = records["new"][taken] = records["perhaps"][taken] = 0
    state.follow_renamed(groups)
    counted = "1 label was" if taken.sum() == 1 else f"{taken.sum():,} labels were"
    sentences = [f"{counted} changed outside the page."] * bool(taken.any())
    if (clashes := np.flatnonzero(edited & refused & relabelled)).size:
        listed = some(f"'{present.labels[photo]}' against '{now.labels[photo]}'" for photo in clashes)
        sentences.append(
            f"{len(clashes):,} edits were left out, since those photos were decided again later: {listed}."
        )
    return " ".join(sentences)


def can_write(path: Path) -> bool:
    return files.is_writable(next(folder for folder in path.absolute().parents if folder.exists()))
