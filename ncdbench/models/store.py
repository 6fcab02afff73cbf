"""Trunk outputs on disk, shared by every run with the same weights and augmentation.

`records` holds one view after another and `keys` names them, by the image's content and the view's number.
Both only grow, and a key is written after its record is on disk, so a kill loses one chunk at most.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ncdbench.console import note, progress
from ncdbench.errors import TrainingError, UserError
from ncdbench.files import locked
from ncdbench.models.layouts import layout_of

SPARE_BYTES = 200_000_000  # left free for checkpoints and results


def view_keys(fingerprints: np.ndarray, views: np.ndarray) -> np.ndarray:
    return fingerprints + views.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


class ViewStore:
    def __init__(self, folder: Path, shape: tuple[int, ...], bits: int) -> None:
        self.folder, self.shape, self.bits = folder, shape, bits
        self.layout = layout_of(folder.name, shape, bits)
        self.record = self.layout.record
        self._records = np.empty(0, self.record)

    def _keys(self) -> np.ndarray:
        """The keys whose records are whole."""
        keys, records = self.folder / "keys", self.folder / "records"
        if not (keys.exists() and records.exists()):
            return np.empty(0, np.uint64)
        count = min(keys.stat().st_size // 8, records.stat().st_size // self.record.itemsize)
        return np.fromfile(keys, np.uint64, count)

    def _places(self, fingerprints: np.ndarray, views: int) -> np.ndarray:
        wanted = view_keys(fingerprints[:, None], np.arange(views + 1))
        return pd.Index(self._keys()).get_indexer(wanted.ravel()).reshape(wanted.shape)

    def missing(self, fingerprints: np.ndarray, views: int) -> np.ndarray:
        """For each image, which of its centre view and `views` augmented ones are still to be made."""
        return (self._places(fingerprints, views) < 0) & ~pd.Index(fingerprints).duplicated()[:, None]

    def require_space(self, missing: np.ndarray, besides: int = 0) -> None:
        """Refuses when the `missing` views, and `besides` more, do not fit on the disk."""
        self.folder.mkdir(parents=True, exist_ok=True)
        needed = (missing.sum(0).cumsum() + besides) * self.record.itemsize  # for 0, 1, 2... views
        free = max(0, shutil.disk_usage(self.folder).free - SPARE_BYTES)
        if needed[-1] > free:
            fitting = int((needed <= free).sum()) - 1
            fix = f"--views {fitting}, which would fit, or --views fresh" if fitting > 0 else "--views fresh"
            raise UserError(
                f"The stored views need {needed[-1] / 1e9:.2f} GB in {self.folder}, and {free / 1e9:.2f} GB is free. "
                f"Use {fix}, or set NCDBENCH_CACHE to a larger disk."
            )

    def fill(
        self,
        fingerprints: np.ndarray,
        views: int,
        compute: Callable[[np.ndarray], Iterable[tuple[np.ndarray, Tensor]]],
    ) -> np.ndarray:
        """Adds what is missing, and returns the place of each (image, view).

        `compute` takes the mask of missing views and yields chunks of (keys, trunk outputs).
        """
        if self.missing(fingerprints, views).any():
            with locked(self.folder / "lock"):
                missing = self.missing(fingerprints, views)
                if count := int(missing.sum()):
                    self.require_space(missing)
                    note(f"Storing {count:,} views, {count * self.record.itemsize / 1e9:.2f} GB, in {self.folder}")
                    self._append(iter(compute(missing)), count)
        places = self._places(fingerprints, views)
        if places.size:
            self._records = np.memmap(self.folder / "records", self.record, "r", shape=int(places.max()) + 1)
        return places

    def _append(self, chunks: Iterator[tuple[np.ndarray, Tensor]], count: int) -> None:
        whole = len(self._keys())
        with (
            (self.folder / "records").open("ab") as records,
            (self.folder / "keys").open("ab") as keys,
            progress("Storing views", count) as advance,
        ):
            records.truncate(whole * self.record.itemsize)
            keys.truncate(whole * 8)
            for chunk_keys, outputs in chunks:
                records.write(self._encode(outputs).data)
                records.flush()
                os.fsync(records.fileno())
                keys.write(chunk_keys.tobytes())
                keys.flush()
                advance(len(chunk_keys))

    def _encode(self, outputs: Tensor) -> np.ndarray:
        if not outputs.abs().amax() <= torch.finfo(torch.float16).max:
            raise TrainingError("This backbone's activations do not fit in 16 bits. Use --views fresh.")
        records = np.empty(len(outputs), self.record)
        for field, values in self.layout.encode(outputs).items():
            records[field] = values.cpu().numpy()
        return records

    def read(self, places: np.ndarray) -> Tensor:
        """The records as rows of bytes: a plain copy, which is far quicker than one field by field."""
        rows = self._records.view(np.uint8).reshape(-1, self.record.itemsize)
        return torch.from_numpy(np.take(rows, places, axis=0, mode="clip"))

    def decode(self, records: Tensor, out: Tensor) -> Tensor:
        """Turns what `read` gave into trunk outputs, in `out` and on its device."""
        self.layout.decode(records.to(out.device, non_blocking=out.is_cuda), out)
        return out
