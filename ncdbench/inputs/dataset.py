"""The rows of a split that a run works on, checked, and in an order that says nothing of their classes."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ncdbench.console import warn
from ncdbench.data.backgrounds import Backgrounds
from ncdbench.data.check import Checked, scan_images
from ncdbench.data.features import FeatureRows
from ncdbench.data.images import Images
from ncdbench.errors import UserError
from ncdbench.models.pictures import Pictures
from ncdbench.splitting.drawn import DrawnSplit

LISTED = 10


@dataclass(frozen=True)
class Readable:
    """The readable ones among some rows, ordered by their content so that order says nothing of class."""

    places: np.ndarray  # in the list of rows that was checked
    rows: np.ndarray
    fingerprints: np.ndarray  # of their content
    pictures: Pictures  # as the networks see them, which may be cropped: see `subjects`
    problems: dict[str, str]
    blank: np.ndarray  # which of them show nothing
    empty: np.ndarray  # the blank ones that show only a fixed camera's background
    looks: Mapping[int, bytes]  # by row, as the check found them
    sketches: Mapping[int, bytes]


def readable(images: Images, rows: np.ndarray, whole: bool = False) -> Readable:
    if isinstance(images, FeatureRows):
        checked = Checked(images.fingerprints(rows), np.zeros(len(rows), bool), {})
    else:
        checked = scan_images(images, rows, whole=whole)
    fingerprints, problems = checked.fingerprints, checked.problems
    places = np.argsort(fingerprints, kind="stable")
    places = places[~np.isin(rows[places], list(problems))]
    kept = rows[places]
    pictures = Pictures(fingerprints[places], lambda row, side: images.open(int(kept[row]), side), whole)
    named = {images.names[row]: why for row, why in sorted(problems.items())}
    blank, empty = checked.blank[places], np.zeros(len(places), bool)
    return Readable(places, kept, pictures.fingerprints, pictures, named, blank, empty, checked.looks, checked.sketches)


def settle_unreadable(problems: dict[str, str], skip: bool) -> None:
    listing = "".join(f"\n  {name}: {why}" for name, why in list(problems.items())[:LISTED])
    listing += f"\n  and {len(problems) - LISTED:,} more" if len(problems) > LISTED else ""
    if problems and not skip:
        raise UserError(f"{len(problems)} images cannot be read. Mend them, or add --skip-unreadable:{listing}")
    if problems:
        warn(f"Going on without {len(problems)} unreadable images:{listing}")


@dataclass(frozen=True)
class Dataset:
    split: DrawnSplit
    training: Readable
    test: Readable
    labels: Tensor  # of `training`; -1 in the pile
    backgrounds: Backgrounds | None = None  # of fixed cameras, which were taken out of the pictures

    @property
    def definition(self) -> dict[str, Any]:
        return self.split.definition

    @property
    def known_classes(self) -> list[str]:
        return self.definition["known_classes"]

    @property
    def is_benchmark(self) -> bool:
        """Whether the pile has true classes to be scored against."""
        return bool(self.definition["novel_classes"])

    def is_true_count(self, classes: object) -> bool:
        return self.is_benchmark and classes == len(self.known_classes) + len(self.definition["novel_classes"])

    @property
    def skipped(self) -> dict[str, str]:
        return self.training.problems | self.test.problems

    @cached_property
    def names(self) -> list[str]:
        return [self.split.images.names[row] for row in self.training.rows]

    @cached_property
    def pile_rows(self) -> np.ndarray:
        return self.training.rows[self.labels.numpy() < 0]

    @property
    def pile_places(self) -> np.ndarray:
        """Where each of `pile_rows` stands in the split's `unlabelled`."""
        return self.training.places[self.labels.numpy() < 0] - len(self.split.labelled)

    @cached_property
    def digest(self) -> str:
        """Of the images that the setting's main protocols need. In GCD, the test images are in `test_digest`."""
        content = [self.training.pictures.fingerprints, self.labels.numpy()]
        content += [self.test.pictures.fingerprints] * (self.definition["setting"] == "ncd")
        content += [self.training.fingerprints] * bool(self.backgrounds)  # empty frames are all shown alike
        return hashlib.sha256(b"".join(part.tobytes() for part in content)).hexdigest()

    @cached_property
    def test_digest(self) -> str:
        return hashlib.sha256(self.test.pictures.fingerprints.tobytes()).hexdigest()


def load_dataset(split: DrawnSplit, *, whole: bool, skip_unreadable: bool) -> Dataset:
    """With `whole`, an oblong picture is squeezed into its views, and not cropped."""
    training = readable(split.images, np.concatenate([split.labelled, split.unlabelled]), whole)
    is_ncd = split.definition["setting"] == "ncd"
    test = readable(split.images, split.test if is_ncd or split.truth else split.test[:0], whole)
    settle_unreadable(training.problems | (test.problems if is_ncd else {}), skip_unreadable)
    settle_unreadable({} if is_ncd else test.problems, skip=True)  # the main scores of GCD do without them
    labels = np.concatenate([split.labels, np.full(len(split.unlabelled), -1)])[training.places]
    known = split.definition["known_classes"]
    if lost := [known[label] for label in np.setdiff1d(np.arange(len(known)), labels)]:
        raise UserError(f"No readable labelled image is left for {', '.join(lost)}. Add one, or remove the class.")
    if not len(labels) or (len(split.unlabelled) and not (labels < 0).any()):
        raise UserError("No readable unlabelled image is left, so there is nothing to discover.")
    return Dataset(split, training, test, torch.from_numpy(labels).long())
