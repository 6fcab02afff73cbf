"""The table of predictions, and the folders of linked images made from it."""

import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ncdbench import files
from ncdbench.data.images import Images
from ncdbench.data.text import SEPARATORS, read_text
from ncdbench.errors import UserError

EXPORT_LIST = ".ncdbench-export.json"


def cluster_names(known_classes: Sequence[str], classes: int) -> list[str]:
    # A cluster of an earlier run may have become a known class under its old name.
    taken = {name.casefold() for name in known_classes}
    free = [name for number in range(classes) if (name := f"novel-{number:03d}") not in taken]
    return [*known_classes, *free][:classes]


def predictions_table(
    images: Images, rows: np.ndarray, clusters: np.ndarray, confidence: np.ndarray, names: list[str]
) -> pd.DataFrame:
    """One row for each image, in the data set's order."""
    order = np.argsort(rows)
    return pd.DataFrame(
        {
            "image": pd.Series([images.names[row] for row in rows[order]], dtype=object),
            "cluster": clusters[order],
            "name": pd.Series([names[cluster] for cluster in clusters[order]], dtype=object),
            "confidence": confidence[order].astype(float).round(6),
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


def earlier_export(folder: Path) -> list[Path]:
    """The files that an earlier export left in `folder`. Anything else there is the user's, and stops this one."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--export needs a folder, and {folder} is a file.")
    listing = folder / EXPORT_LIST
    is_link = json.loads(listing.read_bytes()) if listing.exists() else {}
    found = [path for path in folder.rglob("[!.]*") if path.is_symlink() or not path.is_dir()]
    for path in found:
        # An editor that saves over a link leaves a file of the user's under our name.
        if is_link.get(path.relative_to(folder).as_posix()) != path.is_symlink():
            raise UserError(f"--export would replace {folder}, but {path} is not from an export. Name a new folder.")
    return found


def export_clusters(folder: Path, images: Images, rows: np.ndarray, clusters: np.ndarray, names: list[str]) -> None:
    """Links every image into the folder of its cluster. Images inside an archive are written as PNG."""
    order = np.argsort(rows)
    sources = [images.path(row) for row in rows[order]]
    if any(place.resolve().is_relative_to(folder.resolve()) for place in {path.parent for path in sources if path}):
        raise UserError(f"--export would replace {folder}, which holds this run's images. Name a new folder.")
    for path in earlier_export(folder):
        path.unlink()
        if path.parent != folder and not any(path.parent.iterdir()):
            path.parent.rmdir()
    folders = _distinct([re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).strip(". ")[:60] or "_" for name in names])
    wanted = [
        f"{folders[cluster]}/{source.name if source else Path(images.names[row]).stem + '.png'}"
        for row, cluster, source in zip(rows[order], clusters[order], sources, strict=True)
    ]
    targets = _distinct(wanted)
    files.mark_as_output(folder)
    files.write_json(folder / EXPORT_LIST, {target: bool(path) for target, path in zip(targets, sources, strict=True)})
    for row, source, target in zip(rows[order], sources, targets, strict=True):
        (folder / target).parent.mkdir(exist_ok=True)
        if source:
            (folder / target).symlink_to(source.resolve())
        else:
            images.open(row).save(folder / target)


def _distinct(names: list[str]) -> list[str]:
    """Numbers the names that would collide, also on a disk that ignores letter case."""
    last_number: dict[str, int] = {}
    result = []
    for name in names:
        path, candidate = Path(name), name
        while candidate.casefold() in last_number:
            last_number[name.casefold()] += 1
            candidate = path.with_stem(f"{path.stem}-{last_number[name.casefold()]}").as_posix()
        last_number[candidate.casefold()] = 1
        result.append(candidate)
    return result
