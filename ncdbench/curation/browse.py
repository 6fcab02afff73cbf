"""Looking at a collection. Everything here is returned as plain JSON values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ncdbench.curation.collection import Collection
from ncdbench.curation.confidence import confidence_of
from ncdbench.curation.filters import column_filter, column_of, matches
from ncdbench.curation.state import JUNKED, NONE, State, apart
from ncdbench.curation.tables import in_order, open_flags
from ncdbench.data.labels_file import JUNK
from ncdbench.errors import UserError, unknown

SHOWN_BESIDE, SHOWN_OF_A_PAIR, MOST_PAIRS = 24, 8, 30


def overview(collection: Collection) -> dict[str, Any]:
    layout = collection.layout()
    state = layout.state
    groups, is_class, sizes = state.groups, state.is_class, state.sizes
    checked, new = (np.bincount(groups[state.records[key]], minlength=len(sizes)) for key in ("checked", "new"))
    return {
        "version": state.version,
        "total": len(groups),
        "named": int(sizes[is_class].sum()),
        "checked": int(checked.sum() - checked[JUNKED]),
        "junk": int(sizes[JUNKED]),
        "new": int(new.sum()),
        "flagged": int(_flagged(collection, state).sum()),
        "count": state.facts.get(("count",)),
        "other_count": collection.embedding.run.result.k.other,
        "groups": [
            {
                "name": state.names[group],
                "size": int(sizes[group]),
                "checked": int(checked[group]),
                "new": int(new[group]),
                "named": bool(is_class[group]),
                "cover": int(layout.members[group][0]),
            }
            for group in in_order(state)
        ],
    }


def _doubted(state: State) -> np.ndarray:
    perhaps = state.records["perhaps"]
    return (perhaps != NONE) & (perhaps != state.groups) & ~state.records["dismissed"]


def _flagged(collection: Collection, state: State) -> np.ndarray:
    return open_flags(collection, state) | _doubted(state)


def find(
    collection: Collection,
    group: str | None = None,
    text: str = "",
    show: str = "all",
    where: Mapping[str, Any] | None = None,
    order: str = "typical",
) -> list[int]:
    """The photos of one group, or of all but junk, that match."""
    layout = collection.layout()
    state = layout.state
    if group not in (None, JUNK) and not state.has(str(group)):
        raise UserError(fate(collection, str(group))["message"])
    groups = in_order(state) if group is None else [state.known_code(group)]
    photos = np.concatenate([np.zeros(0, int), *(layout.members[code] for code in groups if code in layout.members)])
    checked = state.records["checked"]
    shown = {"all": None, "checked": checked, "unchecked": ~checked, "new": state.records["new"], "flagged": None}
    if show not in shown:
        raise unknown("choice of photos", show, shown)
    if (wanted := _flagged(collection, state) if show == "flagged" else shown[show]) is not None:
        photos = photos[wanted[photos]]
    if text := text.strip().casefold():
        in_name = np.array([text in name.casefold() for name in state.names])[state.groups[photos]]
        paths = collection.photos.names
        photos = photos[in_name | np.array([text in paths[photo].casefold() for photo in photos.tolist()], bool)]
    for column, value in (where or {}).items():
        photos = photos[matches(column_of(collection.photos, column), value)[photos]]
    if order == "doubtful":  # among several groups, only the confidence can compare photos
        photos = photos[::-1] if group else photos[np.argsort(state.records["confidence"][photos], kind="stable")]
    elif order == "image":
        photos = np.sort(photos)
    elif order != "typical":
        photos = column_of(collection.photos, order).iloc[photos].sort_values(kind="stable").index.to_numpy()
    return photos.tolist()


def describe(collection: Collection, photos: Sequence[int]) -> list[dict[str, Any]]:
    state, flags = collection.state, collection.embedding.flags
    if not all(0 <= photo < len(collection) for photo in photos):
        raise UserError("That photo is not in this collection.")
    groups, records, confidence = state.groups, state.records, confidence_of(state)
    is_open, doubted = open_flags(collection, state), _doubted(state)
    originals = collection.originals([photo for photo in photos if flags[photo] == "duplicate"])

    def flag(photo: int) -> str:
        if is_open[photo]:
            return str(flags[photo])
        return f"perhaps {state.names[records['perhaps'][photo]]}" if doubted[photo] else ""

    return [
        {
            "photo": int(photo),
            "image": collection.photos.names[photo],
            "name": state.names[groups[photo]],
            "checked": bool(records["checked"][photo]),
            "new": bool(records["new"][photo]),
            "flag": flag(photo),
            "original": originals.get(photo),
            "confidence": None if records["checked"][photo] else round(float(confidence[photo]), 3),
        }
        for photo in photos
    ]


def details(collection: Collection, photo: int) -> dict[str, str]:
    row = collection.photos.details_of([photo]).iloc[0]
    return {str(head): str(value) for head, value in row.items() if not pd.isna(value) and value != ""}


def filters(collection: Collection) -> list[dict[str, Any]]:
    photos = collection.photos
    return [found for head in photos.details if (found := column_filter(head, column_of(photos, head)))]


def fate(collection: Collection, name: str) -> dict[str, Any]:
    """What became of a group that is gone."""
    state = collection.state
    if state.has(name):
        return {"name": name, "message": f"{name} is still there."}
    words = {"named": "named {}", "merged": "merged into {}"}
    steps = ["marked as junk" if new == JUNK else words[how].format(new) for new, how in state.fate(name)]
    today = state.name_today(name)
    if not steps:
        gone = "Its photos were moved to other groups" if state.known_code(name) else "It is not in this collection"
        return {"name": None, "message": f"There is no group {name}. {gone}."}
    return {"name": today if state.has(today) else None, "message": f"{name} was {', and then '.join(steps)}."}


def nearest_class(collection: Collection, group: str) -> dict[str, Any] | None:
    """The class that is most like this group, and some of its photos, the checked ones first."""
    layout = collection.layout()
    state, (groups, centres) = layout.state, layout.listed()
    code = state.known_code(group)
    others = state.is_class[groups] & (groups != code)
    if code not in groups or not others.any():
        return None
    nearest = int(groups[others][(centres[others] @ layout.centres[code]).argmax()])
    photos = layout.members[nearest]
    photos = photos[np.argsort(~state.records["checked"][photos], kind="stable")]
    return {"name": state.names[nearest], "photos": photos[:SHOWN_BESIDE].tolist()}


def likely_names(collection: Collection, photo: int, count: int = 5) -> list[str]:
    """The groups that a photo may be of, best first."""
    layout = collection.layout()
    state, (groups, centres) = layout.state, layout.listed()
    fits = centres @ layout.points[photo] + 2 * (groups == state.groups[photo])
    names = [state.names[group] for group in groups[np.argsort(-fits)]]
    return [name for name in names if ("not", int(state.pictures[photo]), name) not in state.facts][:count]


def pairs(collection: Collection) -> list[dict[str, Any]]:
    """Groups that may be one, most alike first. Two that the user has named are taken to differ."""
    layout = collection.layout()
    state, (groups, centres) = layout.state, layout.listed()
    is_class, sizes = state.is_class, state.sizes
    firsts, seconds = np.nonzero(np.triu(~(is_class[groups, None] & is_class[groups]), 1))
    found = []
    for place in np.argsort(-(centres @ centres.T)[firsts, seconds], kind="stable"):
        # The second is the one to keep: it has a name, or is the larger.
        pair = sorted(groups[[firsts[place], seconds[place]]].tolist(), key=lambda code: (is_class[code], sizes[code]))
        if apart(*(names := [state.names[code] for code in pair])) not in state.facts:
            found.append({"names": names, "photos": [layout.members[code][:SHOWN_OF_A_PAIR].tolist() for code in pair]})
        if len(found) == MOST_PAIRS:
            break
    return found
