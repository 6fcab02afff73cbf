"""The table of the whole dataset: labelled photos, the pile and the junk."""

from pathlib import Path

import numpy as np
import pandas as pd

from ncdbench import files
from ncdbench.curation.export import TABLE, export_collection
from ncdbench.data.labels_file import JUNK
from ncdbench.inputs.dataset import Dataset
from ncdbench.pipeline.predictions import read_predictions
from ncdbench.records.folder import RunFolder


def collection_table(folder: RunFolder, dataset: Dataset) -> pd.DataFrame:
    """Indexed by the data's rows. A benchmark's has only its pile."""
    split, labels, names = dataset.split, dataset.labels.numpy(), folder.cluster_names
    predicted = read_predictions(folder, split.images, dataset.pile_rows)
    pile = {"name": np.array(names, object)[predicted["cluster"].to_numpy(int)], "source": "model"}
    pile |= {key: predicted[key].to_numpy() for key in ("confidence", "flag")}
    parts = [pd.DataFrame(pile, dataset.pile_rows)]
    if not dataset.is_benchmark:
        junk = set(dataset.definition["made"].get("on_top", {}).get("junk", []))
        junk_rows = [row for row, name in enumerate(split.images.names) if name in junk] if junk else []
        rows = [*dataset.training.rows[labels >= 0].tolist(), *junk_rows]
        given = [*(names[label] for label in labels[labels >= 0]), *[JUNK] * len(junk_rows)]
        sources = ["model" if row in split.unchecked else "user" for row in rows]
        flags = [""] * (len(rows) - len(junk_rows)) + [JUNK] * len(junk_rows)
        columns = {"name": np.array(given, object), "source": sources, "confidence": np.nan, "flag": flags}
        parts.append(pd.DataFrame(columns, rows))
    table = pd.concat([part for part in parts if len(part)]).sort_index()
    table.insert(0, "image", pd.Series([split.images.names[row] for row in table.index], table.index, object))
    return table


def write_collection(folder: RunFolder, dataset: Dataset, export: Path | None, kind: str) -> None:
    """On every `discover`, since checking a photo changes its `source` but not the run."""
    table = collection_table(folder, dataset)
    is_junk = table["flag"] == JUNK
    table["flag"] = table["flag"].mask(is_junk, "")
    if not dataset.is_benchmark and files.is_writable(folder.path):
        files.write_csv(folder.path / TABLE, table)
    if export:
        export_collection(export, table, dataset.split.images, np.where(is_junk, -1, table.index).tolist(), kind)
