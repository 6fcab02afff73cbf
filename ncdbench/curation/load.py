"""Loading the collection that a run belongs to."""

from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ncdbench.console import note
from ncdbench.curation import adoption
from ncdbench.curation.collection import Collection
from ncdbench.curation.in_memory import photos_of
from ncdbench.curation.journal import Journal
from ncdbench.curation.labels import IN_MEMORY, USUAL, Said, Source, can_write
from ncdbench.curation.photos import Photos
from ncdbench.curation.places import Place, place_in_run, place_of
from ncdbench.curation.state import NONE, WORK, Kind, State
from ncdbench.data.images import Images
from ncdbench.errors import UserError
from ncdbench.pipeline.labelling import labels_columns
from ncdbench.pipeline.whereabouts import data_of, drawn_today
from ncdbench.records.folder import RunFolder
from ncdbench.records.stages import Result


def collection(run: str | Path, labels: str | Path | None = None, root: str | Path | None = None) -> Collection:
    """Today's collection of a run's photos. Its `table()` is a DataFrame with a row for each.

    `labels` is the labels file, if it is not the usual one. `root` says where the photos are, if they have moved.
    """
    return collection_of(RunFolder.open(run), labels, root, to_work=True)


def collection_of(
    run: RunFolder, labels: str | Path | None = None, root: str | Path | None = None, *, to_work: bool = False
) -> Collection:
    """Only a collection that is opened `to_work` on leaves a journal. Until then a run and the labels say it all."""
    if not run.features_file.exists():
        import_module("ncdbench.pipeline.restore").restore_features(run, root)
    if run.origin.data is None:
        return collection_in_run(run, to_work=to_work)
    definition, table = data_of(run, root)
    split = drawn_today(definition, table)
    place = place_of(split, run.path.absolute().parent.parent, to_work=to_work)
    if run.split["novel_classes"]:  # a benchmark's runs are there to be compared, so they share nothing
        place = place._replace(journal=place_in_run(run).journal)
    journal, photos = journal_at(place, to_work), Photos.of_split(split, table.columns)

    basis, places = run, photos.places_in(run)
    latest = latest_run(journal, run.path.absolute().parent) or _last_repeat(run)
    takes_over = bool(latest and _is_later(run, latest) and not any(step.kind in WORK for step in journal.steps()))
    if (
        latest
        and not takes_over
        and not latest.path.samefile(run.path)
        and ((its := photos.places_in(latest)) >= 0).any()
    ):
        basis, places = latest, its
        note(f"This is today's collection of these photos, which stands on the run {latest.path}.")
    if not (places >= 0).any():
        raise UserError(f"None of the photos of {run.path} is there any more. Run discover again.")
    junk = set(basis.split["made"].get("on_top", {}).get("junk", []))
    shown = (places >= 0) | np.array([name in junk for name in photos.names], bool)
    if not shown.all():
        shown |= journal.replayed(journal.numbers(photos.fingerprints, photos.names)).records["guess"] != NONE
    if not shown.all():
        note(f"{(~shown).sum():,} photos are newer than the run, and are left out. Run discover again to add them.")

    collection = Collection(photos.only(shown), journal, place.labels)
    if labels:
        name_labels(collection, Path(labels).expanduser().absolute(), {})
    else:
        keep_labels(collection, None if journal.version() else run)
    collection.tell_notices()
    collection.runs = [run] if basis is run else [run, basis]
    begin(collection, basis, places[shown], afresh=takes_over)
    return collection


def _last_repeat(run: RunFolder) -> RunFolder | None:
    """The latest later run of the same command, which differs only since photos or labels have changed."""
    if run.split["novel_classes"]:
        return None
    for other in reversed(RunFolder.finished_in(run.path.absolute().parent)):
        with suppress(UserError, OSError):
            if _is_later(other, run) and other.features_file.exists() and _command(other) == _command(run):
                return other
    return None


def _is_later(run: RunFolder, other: RunFolder) -> bool:
    return run.record_file.stat().st_mtime_ns > other.record_file.stat().st_mtime_ns


def _command(run: RunFolder) -> tuple[Any, ...]:
    return run.origin.data, run.origin.labels, run.split["novel_classes"], settings_of(run.result)


def collection_in_run(
    run: RunFolder, images: Images | None = None, columns: pd.DataFrame | None = None, *, to_work: bool = False
) -> Collection:
    """For data that a program held in memory, or that is gone."""
    photos = photos_of(run) if images is None else Photos.of_run(run, images, columns)
    place = place_in_run(run)
    collection = Collection(photos, journal_at(place, to_work), place.labels)
    collection.read_labels()
    collection.runs = [run]
    begin(collection, run)
    return collection


def journal_at(place: Place, to_work: bool) -> Journal:
    if to_work and not can_write(place.journal):
        note(f"{place.journal.parent} is read-only, so nothing but labels will outlast this command.")
    return Journal(place.journal if (to_work or place.journal.exists()) and can_write(place.journal) else None)


def latest_run(journal: Journal, runs: Path) -> RunFolder | None:
    """The run that a collection stands on, among today's `runs` or else where it was, if it is still there."""
    if noted := journal.note("run"):
        for path in (runs / Path(noted["path"]).name, noted["path"]):
            with suppress(UserError):
                if (run := RunFolder.open(path)).features_file.exists():
                    return run
    return None


def note_run(collection: Collection, settings_too: bool = True) -> None:
    run, journal = collection.embedding.run, collection.journal
    settings = settings_of(run.result) if settings_too else journal.note("run")["settings"]
    journal.set_note("run", {"path": str(run.path.absolute()), "settings": settings})


def settings_of(result: Result) -> dict[str, Any]:
    """What the user's options decided of a run."""
    return {
        "method": result.method,
        "code": result.code,
        "setting": result.setting,
        "seed": result.seed,
        "recipe": result.recipe.model_dump(),
        "weights": result.digests.weights,
        "overrides": result.overrides,
        "k": None if result.k.source == "estimated" else result.k.classes,
        "estimator": result.k.estimator,
    }


def begin(collection: Collection, run: RunFolder, places: np.ndarray | None = None, *, afresh: bool = False) -> None:
    """Stands the collection on a run. It gets the run's clusters if it has none yet, or is to begin `afresh`."""
    collection.stand_on(run, places)
    embedding = collection.embedding

    def first(state: State) -> str:
        if afresh or not state.records["guess"].any():
            adoption.adopt(state, embedding)
            adoption.adopt_asked(state, embedding)
            note_run(collection)
        elif (unplaced := embedding.covers & (state.groups == NONE)).any():
            state.records["guess"][unplaced] = adoption.proposal(state, embedding)[unplaced]
        return ""

    def reviewed(state: State) -> str:
        adoption.adopt_review(state, embedding)
        state.make_a_step()
        return ""

    is_first = not collection.state.records["guess"].any()
    collection.commit(Kind.RUN, "discover", first)
    if is_first and adoption.review_file(run).exists():
        collection.commit(Kind.ACTION, "an earlier release", reviewed)


def keep_labels(collection: Collection, first_run: RunFolder | None = None) -> None:
    """Reads the labels, with those that were last named, or else those that the collection's `first_run` had."""
    labels, named = collection.labels, collection.journal.note("named")
    if named and Path(named["key"]).is_file():
        name_labels(collection, Path(named["key"]), named["columns"])
    elif first_run and first_run.origin.labels and Path(first_run.origin.labels).is_file():
        name_labels(collection, Path(first_run.origin.labels), labels_columns(first_run.split))
    else:
        if named:  # they cannot be read again, and still hold
            labels.sources.append(Source(named["key"], labels.recall(collection.state, named["key"], 0)))
        collection.read_labels()


def name_labels(collection: Collection, given: Any, columns: Mapping[str, str]) -> None:
    """Reads the labels, with a path, a dict or a DataFrame on top of the usual file, or with None nothing.

    Labels that were named before are withdrawn, unless they answer questions, or the user has worked on them.
    """
    labels, journal = collection.labels, collection.journal
    last = journal.note("named")
    if isinstance(given, Path) and labels.usual.path and given.resolve() == labels.usual.path.resolve():
        labels.usual.read, given = labels.table(given, columns, USUAL).read, None
    table = None if given is None else labels.table(given, columns)
    is_same = bool(last and table and last["key"] == table.key)
    if last and not is_same:
        earlier = labels.recall(collection.state, last["key"], 0)
        are_answers = (collection.state.records["asked"] & (earlier.labels != "")).any()
        if are_answers or collection.has_work(since=last["since"]):
            keep_labels(collection)
            del labels.sources[2:]
            labels.home = labels.usual
            collection.save_labels()
            what = "given in Python" if last["key"] == IN_MEMORY else f"of {last['key']}"
            collection.remark(
                f"The labels {what} are part of your work, so they stay, and are now in {labels.usual.path}."
            )
        else:
            labels.sources.append(Source(last["key"], Said.nothing(len(collection))))
            collection.read_labels()
            labels.sources.pop()
    labels.sources += [table] if table else []
    collection.read_labels()
    if not is_same:
        journal.set_note("named", table and {"key": table.key, "columns": dict(columns), "since": collection.version})
