"""The page's searches. Their scores are kept, so that a decision on the results does not search again."""

import tempfile
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock

import numpy as np
from fastapi import APIRouter

from ncdbench.curation import search
from ncdbench.curation.collection import Collection
from ncdbench.errors import UserError
from ncdbench.reviewing.messages import Json, Sought, Upload

SHOWN = 500
KEPT = 20


class Searches:
    def __init__(self, collection: Collection) -> None:
        self._collection, self._lock = collection, Lock()
        self._scores: OrderedDict[Sought, np.ndarray] = OrderedDict()

    def best(self, sought: Sought, among: Sequence[int]) -> list[int]:
        with self._lock:
            scores = self._scores[sought] if sought in self._scores else self._scored(sought)
            self._keep(sought, scores)
        return search.best(self._collection, scores, SHOWN, among)

    def _scored(self, sought: Sought) -> np.ndarray:
        if sought.picture:
            raise UserError("That picture is no longer at hand. Choose it again.")
        if sought.photo is None:
            return search.by_words(self._collection, sought.words)
        if sought.photo >= len(self._collection):
            raise UserError("There is no such photo.")
        return search.by_photo(self._collection, sought.photo)

    def _keep(self, sought: Sought, scores: np.ndarray) -> None:
        self._scores[sought] = scores
        self._scores.move_to_end(sought)
        if len(self._scores) > KEPT:
            self._scores.popitem(last=False)

    def routes(self) -> APIRouter:
        router = APIRouter()

        @router.post("/api/search/prepare")
        def prepare() -> Json:
            """The page calls this while the user types. Why words cannot be sought is said once they are."""
            with self._lock, suppress(UserError):
                search.prepare(self._collection)
            return Json({})

        @router.post("/api/search/picture")
        def picture(upload: Upload) -> Json:
            with tempfile.TemporaryDirectory() as scratch, self._lock:
                (path := Path(scratch, "picture")).write_bytes(upload.content)
                self._keep(sought := Sought(picture=upload.key), search.by_picture(self._collection, path))
            return Json({"picture": sought.picture})

        return router
