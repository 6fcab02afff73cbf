"""Finding a collection's photos by words, or by a picture."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from ncdbench.class_names import clean_label
from ncdbench.curation.collection import Collection
from ncdbench.curation.commands import ask, photos_in
from ncdbench.curation.load import collection_of
from ncdbench.curation.state import JUNKED
from ncdbench.curation.suggested_names import lexicon_of
from ncdbench.curation.vectors import unit
from ncdbench.data.addresses import names_a_picture
from ncdbench.errors import UserError
from ncdbench.models.word_vectors import Lexicon
from ncdbench.records.folder import RunFolder


def search(
    run: str | Path,
    query: str | Path,
    count: int = 20,
    *,
    out: str | Path | None = None,
    labels: str | Path | None = None,
    root: str | Path | None = None,
) -> pd.DataFrame:
    """The `count` photos that best fit `query`, best first, with their `name`, `source` and `score`, a cosine.

    `query` is words, a picture's file, or one of the photos as the run's tables name it. With `out`, the results are
    also added to that labels file, with empty labels to fill in.
    """
    if count < 1:
        raise UserError(f"--count is a number of photos, 1 or more, not {count}.")
    collection = collection_of(RunFolder.open(run), labels, root)
    listed = photos_in(collection, out)
    scores = _scores(collection, query)
    photos = best(collection, scores, count)
    if out:
        ask(collection, [photo for photo in photos if photo not in listed], out)
    table = collection.table(details=False).loc[photos, ["image", "name", "source"]]
    return table.assign(score=scores[photos].astype(float).round(4)).reset_index(drop=True)


def _scores(collection: Collection, query: str | Path) -> np.ndarray:
    text = str(query)
    if text in collection.photos.names:
        return by_photo(collection, collection.photos.names.index(text))
    if isinstance(query, Path) or names_a_picture(text):
        return by_picture(collection, Path(query).expanduser())
    return by_words(collection, text)


def _lexicon(collection: Collection) -> Lexicon:
    if lexicon := lexicon_of(collection.embedding.run):
        return lexicon
    if not collection.photos.has_pictures:
        raise UserError("This run was made from features, which know no words. Search by the name of one of its rows.")
    raise UserError(
        "This run has no second tower, so it knows no words. Run discover again, with --tower clip-b32; your "
        "labels are kept. Until then, you can search by a picture."
    )


def prepare(collection: Collection) -> None:
    """Loads what a search by words needs, which takes seconds."""
    by_words(collection, "a thing")


def by_words(collection: Collection, words: str) -> np.ndarray:
    """Each photo's score, as with the next two."""
    if not any(map(str.isalnum, words := clean_label(words.encode(errors="replace").decode()))):
        raise UserError('Give words to search for, such as "a red tractor", or a picture.')
    sought = _lexicon(collection).sought(words)
    return collection.embedding.joint @ sought


def by_photo(collection: Collection, photo: int) -> np.ndarray:
    if not collection.embedding.covers[photo]:
        raise UserError("The run has not looked at this photo. Run discover again, once it is out of the junk.")
    points = collection.layout().points
    return points @ points[photo]


def by_picture(collection: Collection, path: Path) -> np.ndarray:
    if not path.is_file():
        raise UserError(f"{path} is neither a picture's file nor one of the run's photos.")
    embedding = collection.embedding
    feature = import_module("ncdbench.curation.predict").feature_of(embedding.run, path)
    return collection.layout().points @ unit(feature - embedding.features.sum(0) / embedding.covers.sum())


def best(collection: Collection, scores: np.ndarray, count: int, among: Sequence[int] | None = None) -> list[int]:
    """The photos with the highest scores, without junk."""
    is_wanted = collection.embedding.covers & (collection.state.groups != JUNKED)
    photos = np.arange(len(collection)) if among is None else np.array(among, int)
    photos = photos[is_wanted[photos]]
    return photos[np.argsort(-scores[photos], kind="stable")[:count]].tolist()
