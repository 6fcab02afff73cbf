"""The table of the whole collection: labelled photos, the pile and the junk."""

from pathlib import Path

import numpy as np
import pandas as pd

from ncdbench import files
from ncdbench.curation.export import TABLE, export_collection
from ncdbench.curation.labels_file import JUNK
from ncdbench.inputs.collection import Collection
from ncdbench.runs.predictions import read_predictions


def collection_table(folder: Path, collection: Collection, names: list[str]) -> pd.DataFrame:
    """Indexed by the data's rows. A benchmark's has only its pile."""
    split, labels = collection.split, collection.labels.numpy()
    predicted = read_predictions(folder, split.images, collection.pile_rows, len(names))
    pile = {"name": np.array(names, object)[predicted["cluster"].to_numpy(int)], "source": "model"}
    pile |= {key: predicted[key].to_numpy() for key in ("confidence", "flag")}
    parts = [pd.DataFrame(pile, collection.pile_rows)]
    if not collection.is_benchmark:
        junk = set(collection.definition["made"].get("on_top", {}).get("junk", []))
        junk_rows = [row for row, name in enumerate(split.images.names) if name in junk] if junk else []
        rows = [*collection.training.rows[labels >= 0].tolist(), *junk_rows]
        given = [*(names[label] for label in labels[labels >= 0]), *[JUNK] * len(junk_rows)]
        sources = ["model" if row in split.unchecked else "user" for row in rows]
        flags = [""] * (len(rows) - len(junk_rows)) + [JUNK] * len(junk_rows)
        columns = {"name": np.array(given, object), "source": sources, "confidence": np.nan, "flag": flags}
        parts.append(pd.DataFrame(columns, rows))
    table = pd.concat([part for part in parts if len(part)]).sort_index()
    table.insert(0, "image", pd.Series([split.images.names[row] for row in table.index], table.index, object))
    return table


def write_collection(folder: Path, collection: Collection, names: list[str], export: Path | None, kind: str) -> None:
    """On every `discover`, since checking a photo changes its `source` but not the run."""
    table = collection_table(folder, collection, names)
    is_junk = table["flag"] == JUNK
    table["flag"] = table["flag"].mask(is_junk, "")
    if not collection.is_benchmark and files.is_writable(folder):
        files.write_csv(folder / TABLE, table)
    if export:
        export_collection(export, table, collection.split.images, np.where(is_junk, -1, table.index).tolist(), kind)
