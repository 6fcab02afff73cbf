"""The table of predictions."""

import io
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ncdbench import files
from ncdbench.curation.export import export_collection
from ncdbench.curation.export_folder import EXPORT_LIST as EXPORT_LIST
from ncdbench.curation.export_folder import earlier_export as earlier_export
from ncdbench.data.images import Images
from ncdbench.data.text import SEPARATORS, read_text
from ncdbench.errors import UserError

HEADERS = (b"image,cluster,name,confidence\n", b"image,cluster,name,confidence,flag\n")  # of every release


def cluster_names(known_classes: Sequence[str], classes: int) -> list[str]:
    # A cluster of an earlier run may have become a known class under its old name.
    taken = {name.casefold() for name in known_classes}
    free = [name for number in range(classes) if (name := f"novel-{number:03d}") not in taken]
    return [*known_classes, *free][:classes]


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


def read_predictions(folder: Path, images: Images, rows: np.ndarray, classes: int) -> pd.DataFrame:
    """A run's clusters and confidences for these rows, found by name, since users sort and save that file."""
    path = folder / "predictions.csv"
    names = [files.as_text(images.names[row]) for row in rows]
    # As it was written, which may be with file names in no encoding; else as a spreadsheet saved it.
    for read in (partial(path.read_text, "utf-8-sig", "surrogateescape"), partial(read_text, path)):
        with suppress(OSError, KeyError, ValueError, UserError):
            table = _parsed(read()).loc[names]
            if len(table) == len(names) and table["cluster"].between(0, classes - 1).all():
                return table
    raise UserError(f"{path} is missing or has been changed. Delete {folder / 'result.json'} and run discover again.")


def _parsed(text: str) -> pd.DataFrame:
    separator = max(SEPARATORS, key=text.partition("\n")[0].count)
    cells = pd.read_csv(io.StringIO(text), sep=separator, dtype=object, na_filter=False, engine="python")
    cells = cells[cells["image"].astype(bool)]
    numbers = {
        "cluster": [int(str(cell)) for cell in cells["cluster"]],
        "confidence": [float(str(cell).replace(",", ".")) for cell in cells["confidence"]],
    }
    return pd.DataFrame(numbers, pd.Index([files.as_text(name) for name in cells["image"]], dtype=object))


def export_clusters(
    folder: Path, images: Images, rows: np.ndarray, clusters: np.ndarray, names: list[str], kind: str = "links"
) -> None:
    """Exports these rows, each under the name of its cluster."""
    order = np.argsort(rows)
    table = predictions_table(images, rows, clusters, np.full(len(rows), np.nan), names, [""] * len(rows))
    table = table.assign(source="model")[["image", "name", "source", "confidence", "flag"]]
    export_collection(folder, table, images, rows[order].tolist(), kind)
