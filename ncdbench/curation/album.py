"""A finished run with today's photos and the user's labels: what `suggest` and `review` work on."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ncdbench import files
from ncdbench.clustering.refine import Model
from ncdbench.console import note
from ncdbench.curation.kept import (
    FEATURES_FILE,
    REVIEW_FILE,
    named_groups,
    names_in,
    places_among,
    read_kept,
)
from ncdbench.data.features import write_features
from ncdbench.data.finding import Finder, read_labels, settle, spellings
from ncdbench.data.labels_file import Entry, LabelsFile
from ncdbench.data.walk import LABELS_FILE
from ncdbench.errors import UserError
from ncdbench.inputs.dataset import readable
from ncdbench.losses.basics import unit
from ncdbench.pipeline.labelling import labels_files, usual_labels_file
from ncdbench.pipeline.restore import restore_features
from ncdbench.pipeline.whereabouts import data_of, drawn_today
from ncdbench.records.folder import RunFolder


class Decision(NamedTuple):
    label: str
    checked: bool


class Album:
    """A photo is its place in `rows`. Names are strings, and an empty one is none."""

    def __init__(self, run: RunFolder, labels: str | Path | None = None, root: str | Path | None = None) -> None:
        self.run = run
        if not (run.path / FEATURES_FILE).exists():
            restore_features(run, root)
        split = drawn_today(*data_of(run, root))
        self.images, self._classes = split.images, split.definition["known_classes"]
        rows = np.concatenate([split.labelled, split.unlabelled])
        self._finder = Finder(self.images, rows)
        runs = run.path.absolute().parent
        named, usual = labels or run.origin.labels, usual_labels_file(split, runs.parent)
        self.labels_path = Path(named or usual).expanduser()
        if self.labels_path.exists() and not files.is_writable(self.labels_path.parent):
            self.labels_path = usual if files.is_writable(usual.parent) else runs / LABELS_FILE
            if usual.exists() and not self.labels_path.exists():
                shutil.copyfile(usual, self.labels_path)
            note(f"The labels file's folder is read-only, so changes go to {self.labels_path}.")
        self._sorted = set(split.labelled.tolist())
        others = [path for path in labels_files(split, runs.parent, named) if path != self.labels_path]
        beneath = read_labels(others, self._finder, self._sorted)

        today = readable(self.images, rows, run.result.config.get("framing") == "whole")
        kept = read_kept(run.path / FEATURES_FILE, "features", "frozen", "fingerprints", "flags")
        places = places_among(kept["fingerprints"], today.pictures.fingerprints)
        junk = set(run.split["made"].get("on_top", {}).get("junk", []))
        shown = (places >= 0) | np.array([self.images.names[row] in junk for row in today.rows], bool)
        if not (places >= 0).any():
            raise UserError(f"None of the photos of {run.path} is there any more. Run discover again.")
        if not shown.all():
            note(f"{(~shown).sum()} photos are newer than the run, and are left out. Run discover again to add them.")
        self.rows, self.fingerprints, places = today.rows[shown], today.pictures.fingerprints[shown], places[shown]
        self.embedded = places >= 0  # what was junk at the time has no feature
        self.features, self.frozen = (
            torch.from_numpy(kept[key][places]).float() * torch.from_numpy(self.embedded)[:, None]
            for key in ("features", "frozen")
        )
        self.flags = np.where(self.embedded, kept["flags"][places], "")
        in_folder = np.concatenate([split.labels, np.full(len(split.unlabelled), -1)])[today.places[shown]]
        self._folder_labels = np.array([*self._classes, ""], object)[in_folder]
        self.guesses = names_in(run.path / FEATURES_FILE, self.fingerprints)
        if (run.path / REVIEW_FILE).exists():
            later = names_in(run.path / REVIEW_FILE, self.fingerprints)
            self.guesses = np.where(later != "", later, self.guesses)
        self.guesses[self.guesses == ""] = "junk"
        self._photo_of = {row: photo for photo, row in enumerate(self.rows.tolist())}
        self._beneath = self._decisions_of(beneath)  # from a second file, which is only read
        self._stamp: object = "unread"
        self.reload()

    def image(self, photo: int) -> str:
        return self.images.names[self.rows[photo]]

    def points(self, model: Model | None = None) -> Tensor:
        """The features in a space where the photos of one class lie close."""
        return model.whitened(self.features) if model else unit(self.features - self.features.mean(0))

    def _file_stamp(self) -> object:
        stat = self.labels_path.stat() if self.labels_path.exists() else None
        return stat and (stat.st_mtime_ns, stat.st_size, stat.st_ino)

    def reload(self) -> bool:
        """Reads the labels file, if it has changed."""
        if (stamp := self._file_stamp()) == self._stamp:
            return False
        file = LabelsFile.read(self.labels_path)
        entries = file.entries()
        rows = self._finder.find(entries)
        chosen = settle(self.labels_path, entries, rows, self._finder)
        self.decisions = self._decisions_of(chosen)
        self.lines: dict[int, list[int]] = {}  # each photo's places among the file's rows
        for line, row in enumerate(rows):
            if row in self._photo_of:
                self.lines.setdefault(self._photo_of[row], []).append(line)
        self._file, self._stamp = file, stamp
        return True

    def _decisions_of(self, chosen: dict[int, Entry]) -> dict[int, Decision]:
        spelt = spellings(self._classes, (entry.label for entry in chosen.values()))
        return {
            self._photo_of[row]: Decision(spelt[entry.label], entry.checked)
            for row, entry in chosen.items()
            if row in self._photo_of and (entry.checked or row not in self._sorted)
        }

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each photo's label, from the file or else the folder, and whether somebody has checked it."""
        labels, checked = self._folder_labels.copy(), self._folder_labels != ""
        if decided := self._beneath | self.decisions:
            labels[list(decided)], checked[list(decided)] = zip(*decided.values(), strict=True)
        return labels, checked

    def entry(self, photo: int, label: str = "", checked: bool = True) -> Entry:
        return Entry(self.image(photo), label, checked, self._finder.mark(int(self.rows[photo]), label))

    def photos_in(self, file: LabelsFile) -> list[int]:
        return [self._photo_of[row] for row in self._finder.find(file.entries()) if row in self._photo_of]

    def decide(self, decisions: dict[int, Decision | None]) -> None:
        """Writes the labels file. None empties a photo's label. The caller holds `editing`, and has reloaded."""
        if not decisions:
            return
        self._stamp, end = "unread", len(self._file.rows)  # if the writing fails, the file is read again
        changes: list[tuple[int | None, Entry]] = []
        for photo, decision in decisions.items():
            entry = self.entry(photo, *(decision or ()))
            changes += [(line, entry) for line in self.lines.get(photo, [None])]
            if photo not in self.lines:
                self.lines[photo], end = [end], end + 1
            if decision:
                self.decisions[photo] = decision
            else:
                self.decisions.pop(photo, None)
        self._file.put(changes)
        self._file.write()
        self._stamp = self._file_stamp()

    def guess(self, photos: np.ndarray, names: object) -> None:
        """Changes the model's names. They are no work of the user's, so a read-only run may forget them."""
        if len(photos):
            self.guesses[photos] = names
            with suppress(OSError):
                arrays = {"fingerprints": self.fingerprints, **named_groups(self.guesses)}
                write_features(self.run.path / REVIEW_FILE, arrays)
