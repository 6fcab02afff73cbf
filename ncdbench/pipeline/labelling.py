"""Laying the user's labels file on top of a split."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ncdbench.config.options import RunOptions
from ncdbench.console import note, warn
from ncdbench.data.finding import LISTED, Finder, read_labels, spellings
from ncdbench.data.labels_file import JUNK, default_place
from ncdbench.data.table import FileImages, some
from ncdbench.data.walk import LABELS_FILE
from ncdbench.errors import UserError
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.relabel import with_labels


def usual_labels_file(split: DrawnSplit, out: Path) -> Path:
    photos = split.images.folder if isinstance(split.images, FileImages) and not split.definition["dataset"] else None
    return default_place(photos, out / split.definition["name"])


def labels_files(split: DrawnSplit, out: Path, named: str | Path | None) -> list[Path]:
    """The usual file, unless the data is a benchmark, and on top of it the one that is `named`."""
    usual, own = usual_labels_file(split, out), [Path(named).expanduser()] if named else []
    is_read = usual.exists() and not split.truth and not any(path.exists() and usual.samefile(path) for path in own)
    return [usual] * is_read + own


def with_labels_file(split: DrawnSplit, options: RunOptions) -> DrawnSplit:
    out = Path(options.out).expanduser()
    paths = labels_files(split, out, options.labels)
    if options.labels and not paths[-1].is_file():
        raise UserError(f"The labels file {paths[-1]} does not exist. It is a CSV with the columns image and label.")
    if not options.labels:
        _warn_of_unread(split, out)
    if not paths:
        return split

    finder = Finder(split.images, np.concatenate([split.labelled, split.unlabelled]))
    chosen, path = read_labels(paths, finder, set(split.labelled.tolist())), " and ".join(map(str, paths))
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
    laid = replace(with_labels(split, labels, junk), unchecked=unchecked)
    if laid.definition["setting"] != split.definition["setting"]:
        warn("Photos of the pile now have labels, so it holds known classes, and the setting is gcd.")
    return laid


def _warn_of_unread(split: DrawnSplit, out: Path) -> None:
    if split.truth and (usual := usual_labels_file(split, out)).exists():
        warn(f"{usual} is not read, since this data is a benchmark. Add --labels or --no-labels to use it.")
    with suppress(OSError, ValueError):  # also where there is no earlier run
        latest = max((out / split.definition["name"]).glob("*/config.json"), key=lambda path: path.stat().st_mtime_ns)
        if (earlier := json.loads(latest.read_bytes()).get("labels")) and Path(earlier).name != LABELS_FILE:
            warn(f"The last run also had the labels in {earlier}. Add --labels {earlier} to keep them.")
