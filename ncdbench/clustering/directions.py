"""Clustering goes by angles. This gives rows of any width angles that say how far apart they are."""

import numpy as np

NARROW = 30  # channels, up to which a row's length says too much to be thrown away, as after PCA or UMAP


def lift_of(rows: np.ndarray) -> list[float] | None:
    """The mean of narrow `rows`, and last how far from it they reach. None for wide ones, which stay as they are."""
    if rows.shape[-1] > NARROW:
        return None
    flat = rows.reshape(-1, rows.shape[-1])
    mean = flat.mean(0, dtype=float)
    return [*mean.tolist(), float(np.quantile(np.linalg.norm(flat - mean, axis=1), 0.99)) or 1.0]


def lifted(rows: np.ndarray, lift: list[float] | None) -> np.ndarray:
    """With one more channel, narrow rows lie on a sphere, by a stereographic projection.

    It keeps the shape of each neighbourhood, and spreads the rows so widely that centring does no harm.
    """
    if lift is None:
        return rows
    *mean, spread = lift
    scaled = (rows - mean) / spread
    squared = np.square(scaled).sum(-1, keepdims=True)
    return (np.concatenate([2 * scaled, 1 - squared], axis=-1) / (1 + squared)).astype(np.float32)
