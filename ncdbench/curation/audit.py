"""How good a collection is: the user answers for a random sample of the photos that the model named."""

import math
from collections.abc import Container
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ncdbench.curation.confidence import FEWEST_ANSWERS, chance_by_rank, model_named, ranks_of
from ncdbench.curation.state import JUNKED, State
from ncdbench.errors import UserError

if TYPE_CHECKING:
    from ncdbench.curation.collection import Collection

Z = 1.959964
FEWEST_OF_A_CLASS = 10
DRIFT = 0.02  # the share of an audit's photos that may come, go or move before it is of another collection


class Drawn(NamedTuple):
    """The fact ("audit", picture)."""

    audit: int  # the version at which its audit began
    place: int  # in the order of drawing
    name: str  # that it had when it was drawn
    rank: float  # of its confidence
    right: bool | None = None
    answer: str | None = None


def interval(right: int, answers: int) -> tuple[float, float]:
    """At 95%, after Agresti and Coull (1998). Wilson's is a little narrower, and misses too often near 100%."""
    middle = (right + Z**2 / 2) / (answers + Z**2)
    half = Z * math.sqrt(middle * (1 - middle) / (answers + Z**2))
    return max(0.0, middle - half), min(1.0, middle + half)


def drawn(state: State) -> dict[int, Drawn]:
    """By photo, in the order of drawing."""
    facts = state.facts_of("audit")
    photos = state.photos_of(np.array([key[0] for key in facts], int)).tolist()
    found = {photo: Drawn(*value) for photo, value in zip(photos, facts.values(), strict=True) if photo >= 0}
    return dict(sorted(found.items(), key=lambda item: item[1][:2]))


def _latest(state: State, photos: Container[int] | None = None) -> dict[int, Drawn]:
    every = {photo: each for photo, each in drawn(state).items() if photos is None or photo in photos}
    last = max((each.audit for each in every.values()), default=None)
    return {photo: each for photo, each in every.items() if each.audit == last}


def _drift(collection: "Collection", state: State, sample: dict[int, Drawn]) -> tuple[int, int]:
    """How many photos an audit was drawn from, and how many have come, gone or moved since, other than by answers."""
    then = collection.journal.replayed(state.pictures, next(iter(sample.values())).audit)
    fates = np.array([state.known_code(state.name_today(name)) for name in then.names])
    before, now = (np.zeros(len(state.records), int) for _ in range(2))
    before[model_named(then)] = fates[then.groups[model_named(then)]]
    now[model_named(state)] = state.groups[model_named(state)]
    moved = before != now
    moved[list(drawn(state))] = False
    return len(model_named(then)), int(moved.sum())


def draw(collection: "Collection", state: State, count: int, seed: int | None = None) -> list[int]:
    """Adds to the audit under way, or begins another if the collection has changed since."""
    if count < 1:
        raise UserError(f"--count is a number of photos, 1 or more, not {count}.")
    if not len(photos := model_named(state)):
        raise UserError(
            "An audit checks the photos that the model has put in a class, and there are none. Name clusters first."
            if not state.records["checked"].all()
            else "You have checked every photo, so there is nothing left to audit."
        )
    sample = _latest(state)
    if sample and (drift := _drift(collection, state, sample))[1] > DRIFT * drift[0]:
        sample = {}
    audit = next(iter(sample.values())).audit if sample else state.version
    ranks = ranks_of(state.records["confidence"][photos])
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(~np.isin(photos, list(sample))))[:count]
    for place, chosen in enumerate(shuffled.tolist(), len(sample)):
        entry = Drawn(audit, place, state.names[state.groups[photos[chosen]]], round(float(ranks[chosen]), 4))
        state.facts["audit", int(state.pictures[photos[chosen]])] = list(entry)
    return photos[shuffled].tolist()


def record(state: State, answers: dict[int, str]) -> None:
    """Notes whether each drawn photo was rightly named, and fits the confidence to all of the audit's answers."""
    sample = drawn(state)
    today = {name: state.name_today(name) for name in {each.name for each in sample.values()}}
    for photo, answer in answers.items():
        if photo not in sample:
            raise UserError("That photo was not drawn for an audit.")
        is_right = answer in (sample[photo].name, today[sample[photo].name])
        state.facts["audit", int(state.pictures[photo])] = list(sample[photo]._replace(right=is_right, answer=answer))
    answered = [each for each in _latest(state).values() if each.right is not None]
    if len(answered) >= FEWEST_ANSWERS:
        chances = chance_by_rank(np.array([each.rank for each in answered]), np.array([e.right for e in answered]))
        state.facts["calibration",] = chances.round(4).tolist()


def waiting(collection: "Collection") -> list[int]:
    return [photo for photo, each in _latest(collection.state).items() if each.right is None]


def result(collection: "Collection", photos: Container[int] | None = None) -> dict[str, Any] | None:
    """Of the latest audit, or of the latest to which some of these drawn `photos` belong, and of those alone."""
    state = collection.state
    sample = _latest(state, photos)
    if not (answered := [each for each in sample.values() if each.right is not None]):
        return None
    population, moved = _drift(collection, state, sample)
    by_class: dict[str, list[Drawn]] = {}
    for each in answered:
        by_class.setdefault(each.name, []).append(each)
    classes = [
        {"name": state.name_today(name), **_estimate(its)}
        for name, its in sorted(by_class.items())
        if len(its) >= FEWEST_OF_A_CLASS
    ]
    found = _estimate(answered) | {"waiting": len(sample) - len(answered), "photos": population, "classes": classes}
    return found | {"summary": _summary(state, found, moved)}


def _estimate(answered: list[Drawn]) -> dict[str, Any]:
    right = sum(bool(each.right) for each in answered)
    low, high = interval(right, len(answered))
    return {"accuracy": right / len(answered), "low": low, "high": high, "answers": len(answered)}


def _summary(state: State, found: dict[str, Any], moved: int) -> list[str]:
    lines = [
        f"{found['accuracy']:.0%} of the {found['photos']:,} photos that the model named are right "
        f"(95% interval {found['low']:.0%} to {found['high']:.0%}, from {found['answers']:,} answers)."
    ]
    if unnamed := int((~state.is_class[state.groups] & (state.groups != JUNKED)).sum()):
        lines.append(f"That leaves out {unnamed:,} photos in clusters that have no name yet.")
    if found["waiting"]:
        lines.append(f"{found['waiting']:,} drawn photos have no answer. If they are the hard ones, this is too high.")
    if moved > DRIFT * found["photos"]:
        lines.append(f"{moved:,} photos were moved, named or checked after the draw. Audit again for today's figure.")
    return lines
