"""Batches from a store that is not in memory, as when it is larger than memory. Linux only; it writes 2 GB.

python -m benchmarks.cold_store
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
import torch

from ncdbench.files import cache_root
from ncdbench.models.store import ViewStore, view_keys

SHAPE = 198, 768  # of ViT-B/16
VIEWS, BATCH, BATCHES = 13_000, 256, 5


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def timed(store: ViewStore, batches: np.ndarray) -> str:
    seconds, before = [], psutil.Process().io_counters().read_bytes
    for places in batches:
        began = time.perf_counter()
        store.read(places)
        seconds.append(time.perf_counter() - began)
    fetched = (psutil.Process().io_counters().read_bytes - before) / len(batches)
    return f"{1000 * statistics.median(seconds):.0f} ms and {fetched / 1e6:.0f} MB from the disk"


def main() -> None:
    fingerprints, outputs = np.arange(1, VIEWS + 1, dtype=np.uint64), torch.randn(100, *SHAPE)

    def compute(missing: np.ndarray) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
        return ((view_keys(part, np.zeros(len(part))), outputs) for part in fingerprints.reshape(-1, len(outputs)))

    cache_root().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_root()) as scratch:
        store = ViewStore(Path(scratch), SHAPE, 8)
        places = store.fill(fingerprints, 0, compute)[:, 0]
        evict(store.folder / "records")  # possible only while nothing has been read
        batches = np.random.default_rng(0).choice(places, (BATCHES, BATCH), replace=False)
        print(f"A batch of {BATCH} views, {BATCH * store.record.itemsize / 1e6:.0f} MB, takes {timed(store, batches)}.")
        print(f"Read again, it takes {timed(store, batches)}.")


if __name__ == "__main__":
    main()
