"""The lists of photos that tabs are looking at. They stay here, so that a tab is sent only the part in sight."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import count
from threading import Lock

import numpy as np

from ncdbench.reviewing.messages import Spot

KEPT = 100


class Listings:
    """A listing never changes, so a place in it means one photo, whatever has been decided since."""

    def __init__(self) -> None:
        self._photos: OrderedDict[int, np.ndarray] = OrderedDict()
        self._numbers, self._lock = count(), Lock()

    def add(self, photos: Sequence[int] | np.ndarray) -> tuple[int, np.ndarray]:
        with self._lock:
            number = next(self._numbers)
            self._photos[number] = np.array(photos, np.int32)
            if len(self._photos) > KEPT:
                self._photos.popitem(last=False)
            return number, self._photos[number]

    def get(self, number: int | None) -> np.ndarray | None:
        with self._lock:
            if number is None or number not in self._photos:
                return None
            self._photos.move_to_end(number)
            return self._photos[number]

    def steadied(self, spot: Spot, found: Sequence[int]) -> np.ndarray:
        """Each decision moves a cluster's centre a little, which would shuffle the photos under the user's eyes."""
        photos = np.array(found, np.int32)
        if spot.steady and (before := self.get(spot.listing)) is not None:
            photos[np.isin(photos, before)] = before[np.isin(before, photos)]
        return photos

    def cursor(self, spot: Spot, photos: np.ndarray) -> int:
        """The cursor's place in `photos`: on the photo that it was on, or else on the next one that is left."""
        before = self.get(spot.listing)
        wanted = np.array([] if spot.photo is None else [spot.photo], np.int32)
        if before is not None:
            wanted = np.concatenate([wanted, before[spot.cursor :], before[: spot.cursor][::-1]])
        left = wanted[np.isin(wanted, photos)]
        if len(left):
            return int(np.argmax(photos == left[0]))
        return 0 if before is not None else max(0, min(spot.cursor, len(photos) - 1))
