"""Undo, redo, and telling an action that would overwrite work which its tab has not seen."""

from collections.abc import Collection, Iterable

import numpy as np

from ncdbench.curation.journal import Step
from ncdbench.curation.state import RECORD, Change, Kind, State, groups_of
from ncdbench.errors import UserError


class Stale(UserError):
    """Nothing was changed. The caller shows the collection as it is now."""


def stacks(steps: Iterable[Step], author: str) -> tuple[list[Step], list[Step]]:
    """The steps that an author's undo and redo would take back, the next one last."""
    done: list[Step] = []
    undone: list[Step] = []
    for step in (step for step in steps if step.author == author):
        if step.kind in (Kind.ACTION, Kind.UPDATE):
            done.append(step)
            undone.clear()
        elif step.kind in (Kind.UNDO, Kind.REDO):
            source, target = (done, undone) if step.kind == Kind.UNDO else (undone, done)
            source.pop()
            target.append(step)
    return done, undone


def revert(state: State, change: Change) -> int:
    """Takes a change back wherever it still stands. Returns how many photos were decided again, and are left."""
    photos = state.photos_of(change.pictures)
    photos, before, after = (each[photos >= 0] for each in (photos, change.before, change.after))
    records = state.records
    stands = (records["label"][photos] == after["label"]) & (records["checked"][photos] == after["checked"])
    for key, old, new in change.facts:
        if state.facts.get(key) == new:
            state.set_fact(key, old)
    # A group that has been renamed since does not come back under its old name.
    today = np.arange(len(state.names))
    for code in np.union1d(before["label"], groups_of(before)).tolist():
        today[code] = state.known_code(state.name_today(state.names[code]))
    for field in RECORD.names or ():
        back = stands & (before[field] != after[field]) & (records[field][photos] == after[field])
        records[field][photos[back]] = (
            today[before[field][back]] if field in ("label", "guess") else before[field][back]
        )
    return int((~stands).sum())


def clashes(state: State, draft: State, unseen: Iterable[Change], groups: Collection[int] = ()) -> bool:
    """Whether `draft` alters what one of the `unseen` changes did, or those moved a photo into or out of `groups`."""
    altered = _differ(state.records, draft.records)
    for change in unseen:
        photos = state.photos_of(change.pictures)
        was, is_now = groups_of(change.before), groups_of(change.after)
        if altered[photos[_differ(change.before, change.after) & (photos >= 0)]].any():
            return True
        if np.isin([was[was != is_now], is_now[was != is_now]], list(groups)).any():
            return True
        if any(
            key[0] in ("count", "apart") and draft.facts.get(key) != state.facts.get(key) for key, *_ in change.facts
        ):
            return True
    return False


def _differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (groups_of(one) != groups_of(other)) | (one["checked"] != other["checked"])
