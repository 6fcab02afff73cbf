"""Laying the user's labels file on top of a split."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ncdbench.console import note, warn
from ncdbench.curation.finding import LISTED, Finder, settle, spellings
from ncdbench.curation.labels_file import JUNK, LabelsFile, default_place
from ncdbench.data.table import FileImages, some
from ncdbench.errors import UserError
from ncdbench.runs.options import RunOptions
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.relabel import with_labels


def usual_labels_file(split: DrawnSplit, out: Path) -> Path:
    photos = split.images.folder if isinstance(split.images, FileImages) and not split.definition["dataset"] else None
    return default_place(photos, out / split.definition["name"])


def with_labels_file(split: DrawnSplit, options: RunOptions) -> DrawnSplit:
    usual = usual_labels_file(split, Path(options.out).expanduser())
    path = Path(options.labels).expanduser() if options.labels else usual
    if options.labels and not path.is_file():
        raise UserError(f"The labels file {path} does not exist. It is a CSV with the columns image and label.")
    if not path.exists():
        return split
    if not options.labels and split.truth:
        note(f"{path} is not read, since this data is a benchmark. Add --labels or --no-labels to use it.")
        return split
    if usual.exists() and not usual.samefile(path):
        note(f"{usual} is not read, since --labels names another file.")

    finder = Finder(split.images, np.concatenate([split.labelled, split.unlabelled]))
    entries = LabelsFile.read(path).entries()
    chosen = settle(path, entries, finder.find(entries), finder)
    known, names = split.definition["known_classes"], split.images.names
    spelt = spellings(known, (entry.label for entry in chosen.values()))
    label_of = {row: spelt[entry.label] for row, entry in chosen.items()}
    if overruled := [
        f"{names[row]} is '{label_of[row]}', not '{known[label]}'"
        for row, label in zip(split.labelled.tolist(), split.labels.tolist(), strict=True)
        if label_of.get(row, known[label]) != known[label]
    ]:
        warn(f"{path} overrules {len(overruled)} labels of the data: {some(overruled, LISTED)}")
    junk = {names[row] for row, label in label_of.items() if label == JUNK and JUNK not in known}
    labels = {names[row]: label for row, label in label_of.items() if names[row] not in junk}
    note(f"{len(labels)} labels{f' and {len(junk)} marks of junk' if junk else ''} from {path}")
    unchecked = frozenset(row for row, entry in chosen.items() if not entry.checked)
    return replace(with_labels(split, labels, junk), unchecked=unchecked)
