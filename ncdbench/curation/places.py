"""Where a collection is kept: its labels file, and the journal beside it."""

import shutil
from pathlib import Path
from typing import NamedTuple

from ncdbench.console import note
from ncdbench.curation.labels import can_write
from ncdbench.data.remembered import recall, remember
from ncdbench.data.table import FileImages
from ncdbench.data.walk import LABELS_FILE
from ncdbench.pipeline.labelling import labels_file_apart, usual_labels_file
from ncdbench.records.folder import RunFolder
from ncdbench.splitting.drawn import DrawnSplit

JOURNAL = ".ncdbench-collection.sqlite"


class Place(NamedTuple):
    labels: Path
    journal: Path


def place_in_run(run: RunFolder) -> Place:
    """For data that has no place on the disk."""
    return Place(run.path / LABELS_FILE, run.path / JOURNAL)


def place_of(split: DrawnSplit, out: Path, *, to_work: bool) -> Place:
    """Beside the photos, or among the runs if those are read-only. What lay elsewhere is copied there."""
    place = _with_journal(split, usual_labels_file(split, out).absolute())
    if not isinstance(split.images, FileImages) or split.definition["dataset"]:
        return place
    folder = split.images.folder.absolute()
    if can_write(place.labels) and place.labels.parent == folder:
        return place
    last = recall(folder, "collection")  # it may lie under another --out
    earlier = _with_journal(split, Path(last)) if last and Path(last).parent.exists() else place
    if not (to_work or earlier.journal.exists()):
        return place
    if not can_write(place.labels):
        place = _with_journal(split, labels_file_apart(split, out).absolute())
    if not any(map(Path.exists, place)) and any(map(Path.exists, earlier)):
        place.labels.parent.mkdir(parents=True, exist_ok=True)
        for old, new in zip(earlier, place, strict=True):
            if old.exists():
                shutil.copyfile(old, new)
        note(f"The photos' folder is read-only, so your work in {earlier.labels} goes on in {place.labels}.")
    remember(folder, "collection", str(place.labels))
    return place


def _with_journal(split: DrawnSplit, labels: Path) -> Place:
    """Manifests in one folder share a labels file, but each has its own clusters."""
    source = split.definition["source"] or ""
    is_manifest = isinstance(split.images, FileImages) and (split.images.folder / source).is_file()
    rest = labels.stem.removeprefix(Path(LABELS_FILE).stem) + f"-{Path(source).name}" * is_manifest
    return Place(labels, labels.with_name(JOURNAL).with_stem(Path(JOURNAL).stem + rest))
