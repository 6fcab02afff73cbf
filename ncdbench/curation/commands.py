"""The commands that work on a collection outside the page: `suggest`, `audit` and `export`."""

from pathlib import Path
from typing import Any

import pandas as pd

from ncdbench.class_names import some
from ncdbench.console import note, warn
from ncdbench.curation import audit as audits
from ncdbench.curation.actions import Editor
from ncdbench.curation.collection import Collection
from ncdbench.curation.export import check_export
from ncdbench.curation.load import collection_of
from ncdbench.curation.questions import worth_asking
from ncdbench.curation.state import Kind, State
from ncdbench.data.finding import settle
from ncdbench.data.labels_file import LabelsFile, editing, fingerprint_text
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder

USUAL_AUDIT = 100
VERDICTS = {"yes", "y", "no", "n", "ok", "right", "correct", "wrong", "incorrect", "true", "false", "x", "✓", "✗"}


def suggest(
    run: str | Path,
    count: int = 50,
    *,
    out: str | Path | None = None,
    labels: str | Path | None = None,
    root: str | Path | None = None,
) -> pd.DataFrame:
    """The `count` photos most worth labelling, with empty labels and the model's guess. None is suggested twice.

    They are added to `out`, whose earlier rows stay. `labels` is the labels file, if it is not the usual one.
    """
    if count < 1:
        raise UserError(f"--count is a number of photos, 1 or more, not {count}.")
    collection = collection_of(RunFolder.open(run), labels, root, to_work=True)
    listed = [*photos_in(collection, out), *(photo for photo in collection.labels.home.lines.tolist() if photo >= 0)]
    photos = worth_asking(collection, count, listed)
    if len(photos) < count:
        note(f"Only {len(photos)} photos are left to ask about.")
    table = ask(collection, photos, out)

    def mark(state: State) -> str:
        state.records["asked"][photos] = True
        return ""

    collection.commit(Kind.NOTED, "suggest", mark)
    return table


def audit(
    run: str | Path,
    count: int | None = None,
    *,
    out: str | Path | None = None,
    answers: "str | Path | pd.DataFrame | dict[str, str] | None" = None,
    seed: int | None = None,
    labels: str | Path | None = None,
    root: str | Path | None = None,
) -> "pd.DataFrame | dict[str, Any]":
    """Draws `count` photos that the model named, at random, as a table to fill in, which is also added to `out`.

    Given that table as `answers`, returns the `accuracy` of the model's names, with a 95% interval from `low` to
    `high`. The answers also become labels, and calibrate the confidence.
    """
    if answers is not None and (count is not None or out):
        raise UserError("--answers reads an audit, and --count and --out draw one. Do one at a time.")
    if seed is not None and seed < 0:
        raise UserError(f"--seed must be 0 or more, not {seed}.")
    collection = collection_of(RunFolder.open(run), labels, root, to_work=True)
    if answers is not None:
        return _score(collection, Path(answers).expanduser() if isinstance(answers, str | Path) else answers)
    wanted, listed, tables = USUAL_AUDIT if count is None else count, photos_in(collection, out), []

    def draw(state: State) -> str:
        photos = audits.draw(collection, state, wanted, seed)
        if len(photos) < wanted:
            note(f"Only {len(photos)} photos are left to draw.")
        tables.append(ask(collection, [photo for photo in photos if photo not in listed], out))
        return ""

    collection.commit(Kind.NOTED, "audit", draw)
    return tables[0]


def export(
    run: str | Path,
    to: str | Path,
    *,
    kind: str = "links",
    labels: str | Path | None = None,
    root: str | Path | None = None,
) -> int:
    """Writes the collection into the folder `to`, exactly as the review page shows it. Returns the number of photos."""
    check_export(Path(to).expanduser(), kind.lower())
    collection = collection_of(RunFolder.open(run), labels, root)
    collection.save()
    return collection.export(to, kind.lower())


def photos_in(collection: Collection, out: str | Path | None) -> set[int]:
    """Also refuses a file to which no questions can be added."""
    if not out:
        return set()
    path, finder = Path(out).expanduser(), collection.photos.finder
    if not (file := LabelsFile.read(path, finder.leads)).is_ours:
        raise UserError(f"Questions are added only to a CSV of images and labels. Give --out another name than {path}.")
    return set(collection.photos.of_rows(finder.find(file.entries(), path)).tolist()) - {-1}


def ask(collection: Collection, photos: list[int], out: str | Path | None) -> pd.DataFrame:
    state, every = collection.state, collection.photos
    entries = [every.finder.entry(int(every.rows[photo])) for photo in photos]
    more = {"guess": state.spelt(state.groups[photos]).tolist()}
    if all(paths := [every.path(photo) for photo in photos]):
        more["picture"] = [path.as_uri() for path in paths if path]
    if out:
        with editing(path := Path(out).expanduser()):
            file = LabelsFile.read(path, every.finder.leads)
            file.put([(None, entry) for entry in entries], more)
            file.write()
    marks = {"fingerprint": [fingerprint_text(entry) for entry in entries]} if every.finder.fingerprints else {}
    columns = {"image": [entry.image for entry in entries], "label": [""] * len(entries)} | more | marks
    return pd.DataFrame(columns, dtype=object)


def _score(collection: Collection, answers: Any) -> dict[str, Any]:
    finder, state, path = collection.photos.finder, collection.state, answers if isinstance(answers, Path) else None
    if path and not path.is_file():
        raise UserError(
            f"{path} does not exist. It is the file that `ncdbench audit --out` wrote, with its labels filled."
        )
    entries = (LabelsFile.read(path, finder.leads) if path else LabelsFile.of(answers, finder.leads)).entries()
    rows, drawn = finder.find(entries, path), audits.drawn(state)
    chosen = settle(
        path, entries, rows, finder, [state.names[code] for code in state.present() if state.is_class[code]]
    )
    given = dict(zip(collection.photos.of_rows(list(chosen)).tolist(), chosen.values(), strict=True))
    if others := [entry.image for photo, entry in given.items() if photo not in drawn]:
        warn(f"{len(others)} photos were not drawn at random for an audit, and are left out: {some(others)}")
    new = {
        photo: entry.label for photo, entry in given.items() if photo in drawn and drawn[photo].answer != entry.label
    }
    if verdicts := sorted({name for name in new.values() if name.casefold() in VERDICTS and not state.has(name)}):
        raise UserError(
            f"{path or 'answers='} has answers such as '{verdicts[0]}', which would become classes. "
            "Give each photo its true class as its label: where the guess is right, copy the guess."
        )
    Editor(collection, "audit").answer_audits(new)
    if not (found := audits.result(collection, set(collection.photos.of_rows(rows).tolist()))):
        raise UserError(
            f"{path or 'answers='} answers for no photo of an audit. Fill in the column label of a drawn one."
        )
    return found
