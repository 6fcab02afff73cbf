"""What a run on a user's data keeps of each photo, for `suggest`, `review`, `predict` and the next run."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ncdbench.errors import UserError

FEATURES_FILE = "features.npz"  # a features file, with the further keys of `keep_features`
REVIEW_FILE = "review.npz"  # the model's names as the review page has changed them; the same keys, less the features


def read_kept(path: Path, *keys: str) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return {key: arrays["features" if key == "frozen" and key not in arrays else key] for key in keys}
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is damaged. Delete it: your labels are not in it.") from error


def named_groups(names: np.ndarray) -> dict[str, np.ndarray]:
    groups, group_names = pd.factorize(names)
    return {"groups": groups.astype(np.int32), "group_names": np.array(group_names, str)}


def places_among(stored: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
    """Where each photo stands among the `stored` ones, or -1. The n-th copy of a photo finds the n-th, or the first."""

    def numbered(keys: np.ndarray) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])

    index, first = numbered(stored), pd.MultiIndex.from_arrays([fingerprints, np.zeros(len(fingerprints), int)])
    places = index.get_indexer(numbered(fingerprints))
    return np.where(places >= 0, places, index.get_indexer(first))


def names_in(path: Path, fingerprints: np.ndarray) -> np.ndarray:
    """Each photo's name in one of the two files, or empty."""
    kept = read_kept(path, "fingerprints", "groups", "group_names")
    names = np.append(kept["group_names"].astype(object)[kept["groups"]], "")
    return names[places_among(kept["fingerprints"], fingerprints)]


def earlier_names(runs: Path, fingerprints: np.ndarray, images: Sequence[str]) -> np.ndarray:
    """Each photo's name in the latest of these runs, or empty."""
    found = [path for name in (FEATURES_FILE, REVIEW_FILE) for path in runs.glob(f"*/{name}")]
    with suppress(UserError, OSError, ValueError, KeyError):  # new names are better than no run
        if found:
            return names_in(max(found, key=lambda path: path.stat().st_mtime_ns), fingerprints)
        if results := list(runs.glob("*/result.json")):  # of a release that kept only the table
            latest = max(results, key=lambda path: path.stat().st_mtime_ns).with_name("predictions.csv")
            table = pd.read_csv(latest, dtype=object, na_filter=False, index_col="image")
            return table["name"].reindex(images, fill_value="").to_numpy(object)
    return np.full(len(images), "", object)
