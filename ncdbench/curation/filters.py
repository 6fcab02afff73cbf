"""Choosing photos by a manifest's columns and by EXIF. A table's cells are text, so each column is given a type."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ncdbench.curation.photos import Photos
from ncdbench.errors import UserError, unknown

MOST_CHOICES, MOST_NUMBERS_AS_CHOICES = 200, 12


def column_of(photos: Photos, head: str) -> pd.Series:
    """Numbers, times or text. An empty cell is missing."""
    if head not in photos.details:
        raise unknown("column", head, list(photos.details))
    if head not in photos.typed_details:
        photos.typed_details[head] = _typed(photos.details[head])
    return photos.typed_details[head]


def _typed(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "fM":
        return cells
    texts = cells.astype(object).map(str, na_action="ignore").astype(object)
    texts = texts.where(texts != "")
    with suppress(ValueError):
        if (numbers := pd.to_numeric(texts)).nunique() > MOST_NUMBERS_AS_CHOICES:
            return numbers
        return texts
    with suppress(ValueError):
        return pd.to_datetime(texts, format="ISO8601", utc=True).dt.tz_localize(None)
    return texts


def column_filter(head: str, column: pd.Series) -> dict[str, Any] | None:
    values = column.dropna()
    if values.empty:
        return None
    if column.dtype.kind == "M":
        return {"column": head, "kind": "time", "low": values.min().isoformat(), "high": values.max().isoformat()}
    if column.dtype.kind in "fiu":
        finite = values[np.isfinite(values)]
        return {"column": head, "kind": "number", "low": float(finite.min()), "high": float(finite.max())}
    if values.nunique() > MOST_CHOICES:
        return {"column": head, "kind": "text"}
    return {"column": head, "kind": "choice", "values": sorted(set(values), key=str.casefold)}


def matches(column: pd.Series, wanted: Any) -> np.ndarray:
    """`wanted` is a value, or a lowest and a highest, either of which may be None."""
    if column.dtype.kind not in "fiuM":
        if column.nunique() > MOST_CHOICES:
            return np.array([str(wanted).casefold() in text.casefold() for text in column.fillna("")], bool)
        return (column == str(wanted)).to_numpy()
    try:
        low, high = wanted if isinstance(wanted, list | tuple) else (wanted, wanted)
        found = column.notna()
        if low not in (None, ""):
            found &= column >= (pd.Timestamp(low) if column.dtype.kind == "M" else float(low))
        if high not in (None, ""):  # a day lasts until its end
            found &= column <= (pd.Period(high).end_time if column.dtype.kind == "M" else float(high))
    except (ValueError, TypeError) as error:
        raise UserError(f"'{column.name}' cannot be compared with {wanted}.") from error
    return found.to_numpy()
