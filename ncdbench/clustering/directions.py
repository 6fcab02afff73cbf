"""Clustering goes by angles. This gives rows of any width angles that say how far apart they are."""

import numpy as np

NARROW = 4  # channels, up to which a row's length says too much to be thrown away
HEIGHT = 4.0


def lift_of(rows: np.ndarray) -> list[float] | None:
    """The mean of narrow `rows`, and last their spread. None for wide ones, which stay as they are."""
    if rows.shape[-1] > NARROW:
        return None
    flat = rows.reshape(-1, rows.shape[-1])
    return [*flat.mean(0, dtype=float).tolist(), float(flat.std(0, dtype=float).max()) or 1.0]


def lifted(rows: np.ndarray, lift: list[float] | None) -> np.ndarray:
    """With one more channel, narrow rows lie on a patch of a sphere, where angles are their distances."""
    if lift is None:
        return rows
    *mean, spread = lift
    return np.concatenate([(rows - mean) / spread, np.full((*rows.shape[:-1], 1), HEIGHT)], axis=-1, dtype=np.float32)
