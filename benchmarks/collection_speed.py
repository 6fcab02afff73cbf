"""How long a collection's actions take, on generated features of width 384.

    python benchmarks/collection_speed.py PHOTOS

Each time includes the overview that the page asks for next. It is CPU time, so set OMP_NUM_THREADS=1.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ncdbench
from ncdbench.curation import browse
from ncdbench.curation.actions import Editor
from ncdbench.curation.vectors import unit
from ncdbench.records.folder import RunFolder

CLASSES, WIDTH = 100, 384


def large_run(photos: int, folder: Path) -> Path:
    """A real run on a few rows of each class, which is then given all rows. One class holds a third of them."""
    random = np.random.default_rng(0)
    truth = np.where(np.arange(photos) % 3 == 0, 0, random.integers(CLASSES, size=photos))
    features = unit(
        random.standard_normal((CLASSES, WIDTH), np.float32)[truth]
        + 2 * random.standard_normal((photos, WIDTH), np.float32)
    )
    run = RunFolder.open(ncdbench.discover(features[:1000], k=CLASSES, out=folder)["run"])
    names, empty = np.arange(photos).astype(str), np.full(photos, "")
    arrays = {"features": features.astype(np.float16), "labels": empty, "names": names, "flags": empty, "groups": truth}
    run.write_features(
        arrays | {"fingerprints": np.arange(1, photos + 1, dtype=np.uint64), "group_names": np.array(run.cluster_names)}
    )
    rows = (f"{name},{cluster},,0.5,\n" for name, cluster in zip(names, truth, strict=True))
    run.predictions_file.write_text("image,cluster,name,confidence,flag\n" + "".join(rows))
    return run.path


def timed(title: str, work: Callable[[], object]) -> None:
    began = time.thread_time()
    work()
    print(f"{title:<36}{1000 * (time.thread_time() - began):8.0f} ms", flush=True)


def main(photos: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = large_run(photos, Path(folder))
        timed("open for the first time", lambda: browse.overview(ncdbench.collection(run)))
        collection = ncdbench.collection(run)
        editor = Editor(collection)
        some, others = (browse.find(collection, name)[:20] for name in ("novel-000", "novel-002"))
        actions: dict[str, Callable[[], object]] = {
            "name a cluster": lambda: editor.name("novel-001", "small"),
            "name a third of all photos": lambda: editor.name("novel-000", "large"),
            "approve 20": lambda: editor.approve(others),
            "move 20 out of that third": lambda: editor.move(some, "small"),
            "undo": editor.undo,
            "is not of this class, 20": lambda: editor.reject(some),
            "merge": lambda: editor.merge("novel-003", "small"),
            "split a cluster": lambda: editor.split("novel-004"),
            "split that third": lambda: editor.split("large"),
            "Update": editor.update,
        }
        with collection.saving():
            for title, action in actions.items():
                timed(title, lambda: (action(), browse.overview(collection)))  # noqa: B023
            timed("write the labels file and tables", collection.save)
        timed("open again", lambda: browse.overview(ncdbench.collection(run)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
