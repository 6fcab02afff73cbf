"""The lists of photos that tabs are looking at. They stay here, so that a tab is sent only the part in sight."""

from collections import OrderedDict
from dataclasses import dataclass, field
from itertools import count
from threading import Lock

import numpy as np

from ncdbench.reviewing.messages import Spot

KEPT = 100


@dataclass(frozen=True)
class Listing:
    """It never changes, so a place in it means one photo, whatever has been decided since."""

    number: int
    photos: np.ndarray
    cursor: int
    under: dict[int, list[int]] = field(default_factory=dict)  # by the top of a stack, the rest of it

    def with_frames(self, photos: list[int]) -> list[int]:
        return [frame for photo in photos for frame in (photo, *self.under.get(photo, ()))]


class Listings:
    def __init__(self) -> None:
        self._kept: OrderedDict[int | None, Listing] = OrderedDict()
        self._numbers, self._lock = count(), Lock()

    def add(self, found: np.ndarray, tops: np.ndarray, spot: Spot) -> Listing:
        """`tops` has, for each photo found, the one that stands for it. `spot` is where the tab was before."""
        is_top, before = tops == found, self.get(spot.listing)
        photos = found[is_top]
        if before and spot.steady:  # each decision moves a cluster's centre, which would shuffle its photos
            photos[np.isin(photos, before.photos)] = before.photos[np.isin(before.photos, photos)]
        under: dict[int, list[int]] = {}
        for top, frame in zip(tops[~is_top].tolist(), found[~is_top].tolist(), strict=True):
            under.setdefault(top, []).append(frame)
        cursor = _cursor(photos, tops[found == (-1 if spot.photo is None else spot.photo)], before, spot.cursor)
        with self._lock:
            listing = Listing(next(self._numbers), photos, cursor, under)
            self._kept[listing.number] = listing
            if len(self._kept) > KEPT:
                self._kept.popitem(last=False)
        return listing

    def get(self, number: int | None) -> Listing | None:
        with self._lock:
            if number in self._kept:
                self._kept.move_to_end(number)
            return self._kept.get(number)


def _cursor(photos: np.ndarray, wanted: np.ndarray, before: Listing | None, place: int) -> int:
    """On the photo that is wanted, or the one that it was on, or else the next one that is left."""
    if before:
        wanted = np.concatenate([wanted, before.photos[place:], before.photos[:place][::-1]])
    if len(left := wanted[np.isin(wanted, photos)]):
        return int(np.argmax(photos == left[0]))
    return 0 if before else max(0, min(place, len(photos) - 1))
