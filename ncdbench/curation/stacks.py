"""The frames of a burst, and a photo's copies, as one stack."""

import numpy as np

from ncdbench.curation.collection import Collection


def tops_of(collection: Collection, photos: np.ndarray) -> np.ndarray:
    """For each of these photos, the one among them that it lies under, or itself.

    A top stands for its whole stack, so a frame that is checked or new when its original is not lies by itself.
    So does one whose flag was dismissed.
    """
    records, tops = collection.state.records, photos.copy()
    places = np.flatnonzero((collection.embedding.flags[photos] == "duplicate") & ~records["dismissed"][photos])
    frames = photos[places]
    known = collection.originals(frames.tolist())
    originals = np.array([known.get(frame, frame) for frame in frames.tolist()], int)
    alike = np.isin(originals, photos)
    for mark in ("checked", "new"):
        alike &= records[mark][originals] == records[mark][frames]
    tops[places[alike]] = originals[alike]
    return tops


def least_alike(collection: Collection, top: int, frames: list[int]) -> int | None:
    """The frame that differs most from its top, unless all are exact copies. A flag can be wrong, so it is shown."""
    points, fingerprints = collection.layout().points, collection.photos.fingerprints
    others = [frame for frame in frames if fingerprints[frame] != fingerprints[top]]
    return others[(points[others] @ points[top]).argmin()] if others else None
