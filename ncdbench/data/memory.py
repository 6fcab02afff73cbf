"""Data that a program holds in memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ncdbench.data.features import feature_table
from ncdbench.data.manifest import COLUMNS, table_of_frame
from ncdbench.data.table import Table
from ncdbench.data.text import find_columns
from ncdbench.errors import UserError

KINDS = "a name, a path, an array of features, a pair (features, labels), a mapping of arrays or a DataFrame"


def table_of(
    data: Any,
    folder: Path | None = None,
    *,
    image_column: str | None = None,
    label_column: str | None = None,
    no_labels: bool = False,
) -> Table:
    """`folder` is where a DataFrame's image paths start."""
    if isinstance(data, pd.DataFrame):
        return _of_frame(data, folder)
    if isinstance(data, Mapping):
        return feature_table(data)
    if isinstance(data, tuple) and len(data) in (2, 3):
        return feature_table(dict(zip(("features", "labels", "names"), data, strict=False)))
    if isinstance(data, list) or hasattr(data, "__array__"):
        return feature_table({"features": data})
    raise UserError(f"The data must be {KINDS}, not {type(data).__name__}.")


def _of_frame(frame: pd.DataFrame, folder: Path | None) -> Table:
    """Features, in numeric columns or in one column of vectors; else a manifest of image files."""
    heads = [str(head) for head in frame.columns]
    places = find_columns(heads, {**COLUMNS, "name": ("name", "names"), "vector": ("features", "embedding")})
    column = {name: frame.iloc[:, place] for name, place in places.items()}
    numbers = frame.iloc[:, [place for place in range(len(heads)) if place not in places.values()]]
    numbers = numbers.select_dtypes("number")
    has_vectors = "vector" in column or numbers.shape[1] >= 2
    # A manifest may have numeric columns too, such as a size, but it has few.
    if not has_vectors or ("image" in column and "vector" not in column and numbers.shape[1] < 8):
        return table_of_frame(frame, folder)
    names = column.get("image", column.get("name", frame.index if frame.index.is_unique else None))
    features = column["vector"].tolist() if "vector" in column else numbers.to_numpy(float, na_value=float("nan"))
    return feature_table({"features": features, "labels": column.get("label"), "names": names})
