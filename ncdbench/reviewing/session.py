"""The actions of the review page. Each is in the labels file before it is answered."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock

import numpy as np
import pandas as pd
import torch

from ncdbench.clustering.automatic import sort_features
from ncdbench.clustering.kmeans import kmeans
from ncdbench.curation.album import Album, Decision
from ncdbench.curation.lasting import free_names, lasting_names
from ncdbench.data.finding import spellings
from ncdbench.data.labels_file import JUNK, editing
from ncdbench.data.text import clean_label
from ncdbench.errors import UserError
from ncdbench.reviewing.board import Board

LONGEST_NAME = 200
MOST_UNDONE = 200
QUICK_ROWS = 4000  # that an update sorts in a few seconds; the others are placed among them
Decisions = dict[int, Decision | None]  # by photo; None takes its label out of the file


class Session:
    def __init__(self, album: Album) -> None:
        self.album, self.lock = album, RLock()
        self.points = album.points()
        self.version, self.step = 0, ""  # a tab that has seen another version loads the page's data again
        self.history: list[tuple[Decisions, np.ndarray, np.ndarray]] = []
        self._redraw()

    def _redraw(self) -> None:
        labels, checked = self.album.labels()
        self.board = Board(self.points, np.where(labels != "", labels, self.album.guesses), labels != "", checked)
        self.version += 1

    def current(self) -> Board:
        """With what a spreadsheet or another server has saved meanwhile."""
        with self.lock:
            if self.album.reload():
                self._redraw()
            return self.board

    @contextmanager
    def _acting(self) -> Iterator[Board]:
        with self.lock, editing(self.album.labels_path):
            yield self.current()

    def _commit(self, decisions: Decisions, photos: Sequence[int] | np.ndarray = (), guesses: object = "") -> None:
        """Saves `decisions`, and gives `photos` the model's names `guesses`."""
        album, photos = self.album, np.asarray(photos, int)
        before = {photo: album.decisions.get(photo) for photo in decisions}, photos, album.guesses[photos]
        album.decide(decisions)
        album.guess(photos, guesses)
        self.history = [*self.history[1 - MOST_UNDONE :], before]
        self._redraw()

    def _members(self, group: str) -> np.ndarray:
        if group not in self.board.members:
            raise UserError(f"There is no cluster '{group}' any more. It was changed in another tab.")
        return self.board.members[group]

    def _spelt(self, name: str) -> str:
        if not 0 < len(name := clean_label(name)) <= LONGEST_NAME:
            raise UserError(f"A name has 1 to {LONGEST_NAME} characters.")
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
            raise UserError("A name cannot hold control characters.")
        return spellings(self.board.groups, [name])[name]

    def _held(self, photos: np.ndarray, name: str) -> Decisions:
        """Labels the typical half, which holds a cluster together and leaves the doubtful free to move."""
        held = self.board.labelled[photos] | (np.arange(len(photos)) < len(photos) / 2) | (name == JUNK)
        return {
            photo: Decision(name, bool(self.board.checked[photo]))
            for photo in photos[held].tolist()
            if not (self.board.labelled[photo] and self.board.names[photo] == name)
        }

    def name(self, group: str, name: str) -> str:
        """Names a cluster. With the name of another, the two merge."""
        with self._acting() as board:
            photos, spelt = self._members(group), self._spelt(name)
            name = clean_label(name) if spelt == group else spelt  # a class may change its own letter case
            self._commit(self._held(board.members.get(name, photos[:0]), name) | self._held(photos, name), photos, name)
            return name

    def label(self, photos: list[int], name: str) -> str:
        """Approves photos under their cluster's name, moves them to another or a new one, or marks them as junk."""
        with self._acting():
            if not all(0 <= photo < len(self.points) for photo in photos):
                raise UserError("That photo is not in this run.")
            name = self._spelt(name)
            self._commit(dict.fromkeys(photos, Decision(name, True)))
            return name

    def split(self, group: str) -> str:
        """Cuts a cluster in two, and returns the new part's name. Checked photos stay."""
        with self._acting() as board:
            photos = self._members(group)
            if len(photos) < 2 or board.checked[photos].all():
                raise UserError("There is nothing unchecked to split off. Select photos and move them instead.")
            side = kmeans(self.points[photos], 2, starts=4).assignment.numpy() == 1
            votes = side[board.checked[photos]] if board.checked[photos].any() else side
            leaves = (side != (votes.mean() > 0.5)) & ~board.checked[photos]
            if not leaves.any():
                raise UserError("These photos do not fall into two kinds. Select some and move them instead.")
            name = next(free_names([*board.groups, *set(self.album.guesses)]))
            self._commit(self._held(photos[~leaves], group) | self._held(photos[leaves], name), photos[leaves], name)
            return name

    def undo(self) -> None:
        with self._acting():
            if not self.history:
                raise UserError("There is nothing to undo.")
            decisions, photos, guesses = self.history[-1]
            self.album.decide(decisions)
            self.album.guess(photos, guesses)
            self.history.pop()
            self._redraw()

    def update(self) -> list[str]:
        """Clusters again, around what the user has decided. Returns sentences on what has changed."""
        with self._acting() as board:
            photos = np.flatnonzero((board.names != JUNK) & self.album.embedded)
            if not len(photos):
                raise UserError("Every photo is junk, so there is nothing to cluster.")
            codes, known = pd.Series(board.names[photos], dtype=object).where(board.labelled[photos]).factorize(True)
            count = self.album.run.result.k
            # In NCD the known classes take no photo of the pile, until a photo there is given a label.
            is_closed = self.album.run.result.setting == "ncd" and not self.album.decisions
            classes = None if count.source == "estimated" else len(set(board.names[photos]))
            try:
                found = sort_features(
                    self.album.features[photos],
                    torch.from_numpy(codes),
                    classes,
                    aside=torch.from_numpy((self.album.flags[photos] != "") & (codes < 0)),
                    counted_on=self.album.frozen[photos],
                    first_open=len(known) if is_closed else 0,
                    most_rows=max(QUICK_ROWS, len(photos) // 8),
                    report=lambda step: setattr(self, "step", step),
                )
            finally:
                self.step = ""
            clusters = found.clusters.numpy()
            names, changes = lasting_names(list(known), len(found.model.centres), clusters, board.names[photos])
            self.points = self.album.points(found.model)
            self._commit({}, photos, np.array(names, object)[clusters])
            return changes
