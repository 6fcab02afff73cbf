"""The table of predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from ncdbench import files
from ncdbench.data.images import Images
from ncdbench.data.text import read_table, read_text
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder

HEADERS = (b"image,cluster,name,confidence\n", b"image,cluster,name,confidence,flag\n")  # of every release
COLUMNS = {name: (name,) for name in ("image", "cluster", "confidence", "flag")}


def predictions_table(
    images: Images,
    rows: np.ndarray,
    clusters: np.ndarray,
    confidence: np.ndarray,
    names: list[str],
    flags: Sequence[str] | np.ndarray | None = None,
) -> pd.DataFrame:
    """One row for each image, in the data set's order. `flags`, in the order of `rows`, adds a last column."""
    order = np.argsort(rows)
    return pd.DataFrame(
        {
            "image": pd.Series([images.names[row] for row in rows[order]], dtype=object),
            "cluster": clusters[order],
            "name": pd.Series([names[cluster] for cluster in clusters[order]], dtype=object),
            "confidence": confidence[order].astype(float).round(6),
            **({} if flags is None else {"flag": pd.Series([str(flags[place]) for place in order], dtype=object)}),
        }
    )


def read_predictions(folder: RunFolder, images: Images, rows: np.ndarray) -> pd.DataFrame:
    """A run's clusters, confidences and flags for these rows, found by name, since users sort and save that file."""
    names, classes = [files.as_text(images.names[row]) for row in rows], folder.result.k.classes
    for table in _readings(folder):
        with suppress(KeyError):
            if (
                len(table := table.loc[pd.Index(names, dtype=object)]) == len(names)
                and table["cluster"].between(0, classes - 1).all()
            ):
                return table
    raise _changed(folder)


def predicted_names(folder: RunFolder) -> set[str]:
    """The images in a run's table, as `files.as_text` spells them."""
    for table in _readings(folder):
        return set(table.index)
    raise _changed(folder)


def _changed(folder: RunFolder) -> UserError:
    return UserError(f"{folder.predictions_file} is missing or has been changed. Run discover again, with --force.")


def _readings(folder: RunFolder) -> Iterator[pd.DataFrame]:
    """As it was written, which may be with file names in no encoding; then as a spreadsheet saved it."""
    path = folder.predictions_file
    for as_written in (True, False):
        with suppress(OSError, ValueError, UserError):
            text = path.read_bytes().decode("utf-8-sig", "surrogateescape") if as_written else read_text(path)
            rows = [row for _, row in read_table(path, COLUMNS, optional=["flag"], text=text, strip=not as_written)]
            values = {
                "cluster": np.array([int(row["cluster"]) for row in rows], int),
                "confidence": [float(row["confidence"].replace(",", ".")) for row in rows],
                "flag": [row["flag"] for row in rows],
            }
            yield pd.DataFrame(values, pd.Index([files.as_text(row["image"]) for row in rows], dtype=object))
