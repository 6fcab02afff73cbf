"""A run's clusters.csv or collection.csv, edited in a spreadsheet and given back as labels."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ncdbench import files
from ncdbench.class_names import class_key, clean_label, is_unnamed, means_no_label, some
from ncdbench.console import note, stderr, warn
from ncdbench.curation import decisions, tables
from ncdbench.curation.collection import Collection
from ncdbench.curation.labels import Said
from ncdbench.curation.state import JUNKED, NONE, Kind, State, groups_of
from ncdbench.data.finding import settle
from ncdbench.data.labels_file import JUNK, LabelsFile
from ncdbench.data.sheet import Sheet, read_sheet, sheet_of_frame
from ncdbench.data.spreadsheets import restored
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder

SIZE_CHANGE = 0.2  # photos may have been deleted since a table was written


def edited_sheet(labels: Any) -> Sheet | None:
    """None for labels of any other kind."""
    if isinstance(labels, pd.DataFrame):
        sheet = sheet_of_frame(labels, "labels=")
    elif isinstance(labels, Path) and labels.is_file():
        with stderr.capture() as said:  # labels of another kind are read again, and warn then
            sheet = read_sheet(labels, ["name", "label"])
        if _is_a_runs(sheet):
            stderr.file.write(said.get())
    else:
        return None
    return sheet if _is_a_runs(sheet) else None


def _is_a_runs(sheet: Sheet) -> bool:
    return is_of_clusters(sheet) or _has(sheet, "image", "name", "source")


def is_of_clusters(sheet: Sheet) -> bool:
    return _has(sheet, "name", "size", "label") and not _has(sheet, "image")


def _has(sheet: Sheet, *heads: str) -> bool:
    return all(sheet.place(head) is not None for head in heads)


def take_sheet(collection: Collection, sheet: Sheet, path: Path | None) -> None:
    """The same sheet a second time changes nothing, whatever was decided since."""
    key = f"sheet {files.digest([sheet.header, sheet.rows])}"

    def edit(state: State) -> str:
        if collection.journal.note(key):
            return ""
        collection.journal.set_note(key, True)
        title = (
            _name_clusters(collection, state, sheet)
            if is_of_clusters(sheet)
            else _correct_photos(collection, state, sheet, path)
        )
        note(title)
        return title

    collection.commit(Kind.SHEET, sheet.source, edit)
    if path:
        tables.release(path)


def _name_clusters(collection: Collection, state: State, sheet: Sheet) -> str:
    names, labels = ([clean_label(cell) for cell in sheet.column(sheet.place(head))] for head in ("name", "label"))
    was = restored({*names, *labels} - {""}, state.names[JUNKED + 1 :], lambda _: sheet.source)
    wanted: dict[str, tuple[int, str]] = {}
    late = []
    for line, name, label in zip(sheet.lines, names, labels, strict=True):
        name, label = was.get(name, name), was.get(label, label)
        if means_no_label(label) or class_key(label) == class_key(state.name_today(name)):
            continue
        if not state.has(name) or name == JUNK:
            late.append(f"{name} ({sheet.where(line)})")
        elif class_key(wanted.setdefault(name, (line, label))[1]) != class_key(label):
            raise UserError(f"{sheet.where(line)}: {name} has two labels. Keep one row.")
    _refuse_other_clusters(collection, sheet, {line: name for name, (line, _) in wanted.items()})
    if late:
        warn(f"These groups are gone, or were named since, so their labels are left out: {some(late, 10)}")
    # A class that gives up its name makes way first, so that two can swap theirs.
    given = {class_key(label) for _, label in wanted.values()}
    for name in [name for name in wanted if class_key(name) in given and not is_unnamed(name)]:
        decisions.rename(state, name, meanwhile := next(state.free_names()))
        wanted[meanwhile] = wanted.pop(name)
    for name, (line, label) in wanted.items():
        try:
            target = decisions.spelling(state, state.name_today(label.lower()) if is_unnamed(label) else label)
        except UserError as error:
            raise UserError(f"{sheet.where(line)}: {error}") from error
        if target != name:
            decisions.rename(state, name, target)
    return f"{sheet.source} has named {len(wanted):,} groups."


def _refuse_other_clusters(collection: Collection, sheet: Sheet, named: dict[int, str]) -> None:
    """Every pile has a novel-000, so only the sizes can tell that a table is of other clusters."""
    digits = ("".join(filter(str.isdecimal, cell.removesuffix(".0"))) for cell in sheet.column(sheet.place("size")))
    others = {named[line]: int(size) for line, size in zip(sheet.lines, digits, strict=True) if line in named and size}
    state = State.empty(collection.state.pictures)
    for change in collection.journal.changes():
        state.apply(change)
        sizes = dict(zip(state.names, state.sizes.tolist(), strict=True))
        others = {name: size for name, size in others.items() if abs(sizes.get(name, 0) - size) > SIZE_CHANGE * size}
    if 2 * len(others) > len(named):
        raise UserError(
            f"{sheet.source} is of other clusters than this collection's: {some(others)} never had such sizes. "
            "Fill in the clusters.csv that `discover` writes for these photos."
        )


def _correct_photos(collection: Collection, state: State, sheet: Sheet, path: Path | None) -> str:
    said = _said(collection, state, sheet, path)
    then = _as_written(collection, said)
    before, present = then.spelt(then.groups), state.spelt(state.groups)
    if (later := _newer_photos(collection, then, said, path)).size:
        listed = some(collection.photos.names[photo] for photo in later)
        warn(f"{len(later)} photos are newer than {sheet.source}, so its rows of those names are left out: {listed}")
        said.labels[later] = ""
    edited = (said.labels != "") & ((said.labels != before) | (said.checked & ~then.records["checked"]))
    is_newer = state.records["checked"] & (present != before) & (present != said.labels)
    if (late := np.flatnonzero(edited & is_newer)).size:
        listed = some(collection.photos.names[photo] for photo in late)
        warn(f"{len(late)} photos were decided again after {sheet.source} was written, and stay as they are: {listed}")
    edited &= ~is_newer
    title = f"{sheet.source} has corrected {edited.sum():,} photos."
    # A name that is replaced throughout names the group, and says nothing of having looked at each photo.
    for name in sorted(set(before[edited]) - set(said.labels.tolist()) - {JUNK}):
        its = edited & (before == name)
        if its.sum() > 1 and len(labels := set(said.labels[its])) == 1 and (its == (present == name)).all():
            decisions.rename(state, name, decisions.spelling(state, labels.pop()))
            edited &= ~its | said.checked
    for name in sorted(set(said.labels[edited])):
        today = state.name_today(name) if name in then.names else name
        decisions.put(
            state, np.flatnonzero(edited & (said.labels == name)), decisions.spelling(state, today), picked=True
        )
    return title


def _newer_photos(collection: Collection, then: State, said: Said, path: Path | None) -> np.ndarray:
    """The table has no fingerprints, so a new picture under an old name would get the old one's row."""
    is_newer = then.groups == NONE
    if path and (run := RunFolder(path.parent)).is_finished and run.features_file.exists():
        had_its_name = np.isin(collection.photos.names, run.read_features("names")["names"])
        is_newer |= had_its_name & (collection.photos.places_in(run) < 0)
    return np.flatnonzero(is_newer & (said.labels != ""))


def _said(collection: Collection, state: State, sheet: Sheet, path: Path | None) -> Said:
    """A column `label` that the user has added wins over `name`, where it is filled."""
    frame = sheet.frame()
    columns = {
        head: frame.iloc[:, place]
        for head in ("image", "name", "source", "label")
        if (place := sheet.place(head)) is not None
    }
    typed = columns.get("label", columns["name"].map(lambda _: ""))
    checked = (typed != "") | (columns["source"].str.strip().str.lower() == "user")
    table = pd.DataFrame(
        {"image": columns["image"], "label": typed.where(typed != "", columns["name"]), "checked": checked}
    )
    entries, finder = LabelsFile.of(table.reset_index(drop=True)).entries(), collection.photos.finder
    entries = [entry._replace(line=line, typed=False) for entry, line in zip(entries, sheet.lines, strict=True)]
    classes = [name for name, is_class in zip(state.names, state.is_class, strict=True) if is_class]
    return Said.of_entries(
        collection.photos, settle(sheet.source, entries, finder.find(entries, path), finder, classes)
    )


def _as_written(collection: Collection, said: Said) -> State:
    """The version of the collection that is most like the table. What differs from it are the edits."""
    state, misses = State.empty(collection.state.pictures), np.full(len(said.labels), 2)
    best = int(misses.sum()), 0
    for change in collection.journal.changes():
        state.apply(change)
        photos = state.photos_of(change.pictures)
        records, photos = change.after[photos >= 0], photos[photos >= 0]
        misses[photos] = state.spelt(groups_of(records)) != said.labels[photos]
        misses[photos] += records["checked"] != said.checked[photos]
        best = min(best, (int(misses[said.labels != ""].sum()), -change.version))
    return collection.journal.replayed(state.pictures, -best[1])
