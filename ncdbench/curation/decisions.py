"""What each decision does to a state. Who made it, and whether it may be made, is for actions.py."""

import unicodedata

import numpy as np

from ncdbench.class_names import class_key, clean_label, is_unnamed, means_no_label
from ncdbench.curation.layout import Layout
from ncdbench.curation.state import JUNKED, NONE, State, apart
from ncdbench.curation.vectors import leaving_half
from ncdbench.data.labels_file import JUNK
from ncdbench.errors import UserError

LONGEST_NAME = 200


def spelling(state: State, typed: str) -> str:
    """The group that a typed name means, or else the name of a new class."""
    name = clean_label(typed)
    if not 0 < len(name) <= LONGEST_NAME:
        raise UserError(f"A name has 1 to {LONGEST_NAME} characters.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise UserError("A name cannot hold control characters.")
    existing = [state.names[code] for code in state.present()]
    if found := [each for each in (*existing, JUNK) if class_key(each) == class_key(name)]:
        return name if name in found else found[0]
    if is_unnamed(name):
        raise UserError(f"There is no cluster {name}, and names of that form are kept for clusters. Choose another.")
    if means_no_label(name):
        raise UserError(f"In a table '{name}' means that there is no label. Choose another name.")
    return name


def rename(state: State, group: str, name: str) -> None:
    """All of a group gets the name. Where that is another group's, the two are one from now on."""
    records, how = state.records, "merged" if state.has(name) else "named"
    members = np.flatnonzero(state.groups == state.known_code(group))
    if name == JUNK:
        junk(state, members)
    else:
        if is_unnamed(name):  # two clusters that were merged stay together
            records["label"][state.groups == state.code(name)] = state.code(name)
        records["label"][members] = state.code(name)
    state.carry_over(group, name, how)


def put(state: State, photos: np.ndarray, name: str, *, picked: bool) -> None:
    """The user has looked at each of the photos, and says that it is of this group."""
    if name == JUNK:
        return junk(state, photos)
    records, code = state.records, state.code(name)
    records["picked"][photos[state.groups[photos] != code]] = picked
    records["label"][photos] = code
    if state.facts_of("not"):
        for picture in state.pictures[photos].tolist():
            state.set_fact(("not", picture, name), None)
    return _check(state, photos)


def approve(state: State, photos: np.ndarray) -> None:
    state.records["label"][photos] = state.groups[photos]
    _check(state, photos)


def _check(state: State, photos: np.ndarray) -> None:
    records = state.records
    records["checked"][photos], records["new"][photos], records["perhaps"][photos] = True, False, NONE


def take_back(state: State, photos: np.ndarray) -> None:
    records = state.records
    photos = photos[records["checked"][photos] & (records["label"][photos] != JUNKED)]
    records["checked"][photos] = False
    records["label"][photos[records["label"][photos] == records["guess"][photos]]] = NONE


def junk(state: State, photos: np.ndarray) -> None:
    """The guess keeps where each photo was, for `put_back`."""
    photos = photos[state.groups[photos] != JUNKED]
    state.records["guess"][photos] = state.groups[photos]
    state.records["label"][photos] = JUNKED
    _check(state, photos)


def put_back(state: State, photos: np.ndarray) -> None:
    records = state.records
    photos = photos[state.groups[photos] == JUNKED]
    if len(homeless := photos[records["guess"][photos] <= JUNKED]):  # they were junk before there was a run
        records["guess"][homeless] = state.code(next(state.free_names()))
    guesses = records["guess"][photos]
    records["label"][photos], records["checked"][photos] = np.where(state.is_class[guesses], guesses, NONE), False


def reject(state: State, layout: Layout, photos: np.ndarray) -> None:
    """Each photo goes to the nearest group that it has not been refused, or else to a new cluster."""
    records, photos = state.records, photos[state.groups[photos] != JUNKED]
    for picture, name in zip(state.pictures[photos].tolist(), state.spelt(state.groups[photos]), strict=True):
        state.facts["not", picture, name] = True
    groups, centres = layout.listed()
    fits, refused = layout.cosines(photos, centres), refusals(state)
    refused = refused[np.isin(refused[:, 0], photos) & np.isin(refused[:, 1], groups)]
    fits[np.searchsorted(photos, refused[:, 0]), np.searchsorted(groups, refused[:, 1])] = -np.inf
    if len(photos):
        fits_none = np.isinf(fits.max(1))
        new = state.code(next(state.free_names())) if fits_none.any() else NONE
        records["guess"][photos] = np.where(fits_none, new, groups[fits.argmax(1)])
    records["label"][photos], records["perhaps"][photos], records["confidence"][photos] = NONE, NONE, 0
    records["checked"][photos], records["new"][photos] = False, state.is_class[records["guess"][photos]]


def refusals(state: State) -> np.ndarray:
    """Rows of a photo and a group that it is not of."""
    keys = list(state.facts_of("not"))
    photos = state.photos_of(np.array([picture for picture, _ in keys], int))
    return np.stack([photos, np.array([state.known_code(name) for _, name in keys], int)], 1)[photos >= 0]


def split(state: State, layout: Layout, group: str) -> str:
    """Returns the name of the part that leaves. Checked photos stay."""
    records, members = state.records, np.flatnonzero(state.groups == state.known_code(group))
    if len(members) < 2 or records["checked"][members].all():
        raise UserError("There is nothing unchecked to split off. Select photos and move them instead.")
    leaving = members[leaving_half(layout.points[members], records["checked"][members])]
    if len(leaving) in (0, len(members)):
        raise UserError("These photos do not fall into two kinds. Select some and move them instead.")
    name = next(state.free_names())
    records["guess"][leaving], records["label"][leaving] = state.code(name), NONE
    records["new"][leaving], records["perhaps"][leaving] = False, NONE
    for pair in state.facts_of("apart"):
        if group in pair:
            state.facts[apart(name, pair[pair[0] == group])] = True
    state.facts[apart(group, name)] = True
    return name
