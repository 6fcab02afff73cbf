"""Whole runs on folders of classes, with one tower and with two: their accuracy, and the CPU time of each.

python -m benchmarks.towers [--tower NAME|none] [--preset strong] FOLDER...

Each folder holds train/<class>/. It is sorted with half of the known classes' photos labelled and the true count, then
without any label with the true count, and then with an estimated one. Only a folder's first run computes views, so its
time is that of a new pile if NCDBENCH_CACHE is empty.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import ncdbench
from ncdbench.clustering.matching import cluster_accuracy


def trial(folder: Path, options: dict[str, Any]) -> dict[str, Any]:
    classes = sum(each.is_dir() for each in (folder / "train").iterdir())
    kinds: dict[str, dict[str, Any]] = {
        "labels": {"setting": "gcd"},
        "no labels": {"no_labels": True, "k": classes},
        "no count": {"no_labels": True},
    }
    row: dict[str, Any] = {"data": folder.name}
    for name, kind in kinds.items():
        with TemporaryDirectory() as out:
            began = time.process_time()
            result = ncdbench.discover(folder, out=out, **kind, **options)
            row.setdefault("seconds", round(time.process_time() - began))
            table = pd.read_csv(Path(result["run"]) / "predictions.csv")
        truth = pd.factorize(table["image"].str.split("/").str[-2])[0]
        row[name] = round(100 * cluster_accuracy(truth, table["cluster"].to_numpy()), 1)
        row[f"weight, {name}"] = result.get("tower_weight")
    return row | {"classes": classes, "counted": result["k"]["classes"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--tower")
    parser.add_argument("--preset")
    given = {name: value for name, value in vars(parser.parse_args()).items() if value}
    for each in given.pop("folders"):
        print(trial(each, given), flush=True)
