"""A collection on the disk: every change, in order, in one SQLite file. Changes are only ever added."""

import json
import posixpath
import secrets
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from ncdbench.curation.state import RECORD, Change, State
from ncdbench.errors import UserError

FORMAT = 1
SCHEMA = """
CREATE TABLE IF NOT EXISTS notes (key PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS pictures (number INTEGER PRIMARY KEY, fingerprint, image);
CREATE TABLE IF NOT EXISTS changes (version INTEGER PRIMARY KEY, kind, author, title, pictures, before, after, more);
"""


class Step(NamedTuple):
    """A change without its content."""

    version: int
    kind: str
    author: str
    title: str


class Journal:
    """Without a path it lives in memory. Several threads and processes may use one file."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._lock = path, RLock()
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._using():
            self._db = sqlite3.connect(path or ":memory:", timeout=600, isolation_level=None, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self._db.executescript(SCHEMA)
        if not self.note("name"):
            with self.writing():
                self.set_note("format", FORMAT)
                self.set_note("name", self.note("name") or secrets.token_hex(3))
        if self.note("format") != FORMAT:
            raise UserError(f"{path} was written by a later version of ncdbench. Upgrade to open it.")
        self.name: str = self.note("name")  # tells its versions from those of another journal

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise UserError(
                f"Cannot use {self.path}: {error}. If it is damaged, move it away: your labels are in the labels file."
            ) from error

    def _ask(self, query: str, *values: Any) -> list[Any]:
        with self._using():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """No other thread or process writes meanwhile, and all of it is stored or nothing."""
        with self._using():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def note(self, key: str) -> Any:
        """Notes are bookkeeping, and no part of the history."""
        found = self._ask("SELECT value FROM notes WHERE key = ?", json.dumps(key))
        return json.loads(found[0][0]) if found else None

    def set_note(self, key: str, value: Any) -> None:
        self._ask("INSERT OR REPLACE INTO notes VALUES (?, ?)", json.dumps(key), json.dumps(value))

    def numbers(self, fingerprints: np.ndarray, images: Sequence[str]) -> np.ndarray:
        """Each photo's picture: the one with its content and path, else one with its content that has moved."""
        keys = zip(
            fingerprints.view(np.int64).tolist(), (name.encode(errors="replace") for name in images), strict=True
        )
        photos = list(keys)
        with self.writing():
            stored = self._ask("SELECT number, fingerprint, image FROM pictures ORDER BY number")
            at_home = {(fingerprint, image): number for number, fingerprint, image in stored}
            numbers = [at_home.pop(photo, 0) for photo in photos]
            arrived = [place for place, number in enumerate(numbers) if not number]
            # Copies of one picture are told apart by their file names, where those have stayed.
            for key in (lambda photo: (photo[0], posixpath.basename(photo[1])), lambda photo: photo[0]):
                gone = defaultdict(list)
                for photo in at_home:
                    gone[key(photo)].append(photo)
                for place in arrived:
                    if not numbers[place] and (same := gone[key(photos[place])]):
                        numbers[place] = at_home.pop(same.pop(0))
            fresh = count(len(stored) + 1)
            numbers = [number or next(fresh) for number in numbers]
            rows = [(numbers[place], *photos[place]) for place in arrived]
            self._db.executemany("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", rows)
        return np.array(numbers, np.int32)

    def append(self, change: Change) -> None:
        """Gives the change its version. The caller is `writing`."""
        change.version = self.version() + 1
        arrays = change.pictures.astype("<i4").tobytes(), change.before.tobytes(), change.after.tobytes()
        texts = json.dumps(change.author), json.dumps(change.title)  # a file's name may be in no encoding
        more = json.dumps({"names": change.names, "facts": change.facts})
        self._ask("INSERT INTO changes VALUES (?,?,?,?,?,?,?,?)", change.version, change.kind, *texts, *arrays, more)

    def version(self) -> int:
        return self._ask("SELECT max(version) FROM changes")[0][0] or 0

    def steps(self, after: int = 0) -> list[Step]:
        rows = self._ask("SELECT version, kind, author, title FROM changes WHERE version > ? ORDER BY version", after)
        return [Step(version, kind, json.loads(author), json.loads(title)) for version, kind, author, title in rows]

    def change(self, version: int) -> Change:
        ((_, kind, author, title, pictures, before, after, more),) = self._ask(
            "SELECT * FROM changes WHERE version = ?", version
        )
        more = json.loads(more)
        arrays = np.frombuffer(pictures, "<i4"), np.frombuffer(before, RECORD), np.frombuffer(after, RECORD)
        facts = [(tuple(key), old, new) for key, old, new in more["facts"]]
        return Change(kind, json.loads(author), json.loads(title), *arrays, more["names"], facts, version)

    def changes(self, after: int = 0, until: int | None = None) -> Iterator[Change]:
        return map(self.change, range(after + 1, 1 + (self.version() if until is None else until)))

    def replayed(self, pictures: np.ndarray, until: int | None = None) -> State:
        state = State.empty(pictures)
        for change in self.changes(until=until):
            state.apply(change)
        return state
