"""Trunk outputs on disk, shared by every run with the same weights and augmentation.

`records` holds one view after another and `keys` names them, by the image's content and the view's number.
A key is written after its record is on disk, so a kill loses one chunk at most. `checksums` ties each record to its
key. Processes compute side by side, each what it has claimed, and take the store's lock only to write a chunk.
"""

import mmap
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from xxhash import xxh3_64_intdigest

from ncdbench.console import note, progress, warn
from ncdbench.errors import TrainingError, UserError
from ncdbench.files import locked, naming
from ncdbench.models.claims import claimed, live_claims, wait_for
from ncdbench.models.layouts import EightBits, Layout, SixteenBits

SPARE_BYTES = 200_000_000  # left free for checkpoints and results


def view_keys(fingerprints: np.ndarray, views: np.ndarray) -> np.ndarray:
    return fingerprints + views.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _checksums_of(records: Iterable[Any], keys: np.ndarray) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, records, keys.tolist()), np.uint64, len(keys))


def _for_writing(path: Path) -> BinaryIO:
    path.touch()
    return path.open("r+b")


def _write_rows(file: BinaryIO, places: np.ndarray, rows: np.ndarray) -> None:
    for place, row in zip(places.tolist(), rows, strict=True):
        file.seek(place * row.nbytes)
        file.write(row.data)
    file.flush()


def _find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each wanted key, or -1. Damage can repeat a key, and then the newest counts."""
    newest = np.flatnonzero(~pd.Index(keys).duplicated(keep="last"))
    return np.append(newest, -1)[pd.Index(keys[newest]).get_indexer(wanted.ravel())].reshape(wanted.shape)


class ViewStore:
    def __init__(self, folder: Path, shape: tuple[int, ...], bits: int, eps: float = 1e-6) -> None:
        """`eps` is that of the LayerNorm whose tokens are kept in 8 bits."""
        self.folder, self.shape, self.bits = folder, shape, bits
        self.layout: Layout = EightBits(shape, eps) if bits == 8 else SixteenBits(shape)
        self.record = self.layout.record
        self._records = np.empty((0, self.record.itemsize), np.uint8)
        # The keys of views that were checked or written here, good until another writer changes the files. A run opens
        # its views in several stages, and a store larger than memory would be read from the disk for each.
        self._sound, self._sound_at = np.empty(0, np.uint64), self._changed_at()

    def _changed_at(self) -> list[int]:
        paths = (self.folder / name for name in ("records", "checksums", "keys"))
        return [path.stat().st_mtime_ns for path in paths if path.exists()]

    def _count(self) -> int:
        """Of the keys whose records are whole."""
        keys, records = self.folder / "keys", self.folder / "records"
        if not (keys.exists() and records.exists()):
            return 0
        return min(keys.stat().st_size // 8, records.stat().st_size // self.record.itemsize)

    def _keys(self) -> np.ndarray:
        count = self._count()
        return np.fromfile(self.folder / "keys", np.uint64, count) if count else np.empty(0, np.uint64)

    def _places(self, fingerprints: np.ndarray, views: int) -> np.ndarray:
        return _find(self._keys(), view_keys(fingerprints[:, None], np.arange(views + 1)))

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
        """Computes what is missing or damaged, and returns the place of each (image, view).

        `compute` takes the mask of those views and yields chunks of (keys, trunk outputs).
        """
        keys, damaged = view_keys(fingerprints[:, None], np.arange(views + 1)), self._damaged(fingerprints, views)
        todo = damaged | self.missing(fingerprints, views)
        while todo.any():
            with ExitStack() as claim:
                with locked(self.folder / "lock"):
                    claims = live_claims(self.folder)  # first, since a claim's views are stored by the time it ends
                    todo &= damaged | self.missing(fingerprints, views)
                    taken = {lock: todo & np.isin(keys, theirs) for lock, theirs in claims.items()}
                    mine = todo & ~np.any([np.zeros_like(todo), *taken.values()], axis=0)
                    if mine.any():
                        self._announce(mine & ~damaged, mine & damaged)
                        claim.enter_context(claimed(self.folder, keys[mine]))
                if mine.any():
                    places = self._places(fingerprints, views)[mine & damaged]
                    replaced = dict(zip(keys[mine & damaged].tolist(), places.tolist(), strict=True))
                    self._write(compute(mine), int(mine.sum()), replaced)
                    todo &= ~mine
                elif todo.any():
                    wait_for(next(lock for lock, wanted in taken.items() if wanted.any()))
                    damaged = self._damaged(fingerprints, views) if damaged.any() else damaged
        return self._mapped(fingerprints, views)

    def _announce(self, missing: np.ndarray, damaged: np.ndarray) -> None:
        if count := int(damaged.sum()):
            warn(f"{count:,} stored views in {self.folder} are damaged, and are computed again.")
        if count := int(missing.sum()):
            self.require_space(missing)
            note(f"Storing {count:,} views, {count * self.record.itemsize / 1e9:.2f} GB, in {self.folder}")

    def _mapped(self, fingerprints: np.ndarray, views: int) -> np.ndarray:
        """`_places`, with all of them within reach of `read`."""
        places = self._places(fingerprints, views)
        if (count := int(places.max(initial=-1)) + 1) > len(self._records):
            with (self.folder / "records").open("rb") as file:
                mapping = mmap.mmap(file.fileno(), count * self.record.itemsize, access=mmap.ACCESS_READ)
            self._records = np.ndarray((count, self.record.itemsize), np.uint8, mapping)
        return places

    def _damaged(self, fingerprints: np.ndarray, views: int) -> np.ndarray:
        """For each image, which of its stored views are not as they were written."""
        if (changed_at := self._changed_at()) != self._sound_at:
            self._sound, self._sound_at = self._sound[:0], changed_at
        places, keys = self._mapped(fingerprints, views), view_keys(fingerprints[:, None], np.arange(views + 1))
        unchecked = (places >= 0) & ~pd.Index(fingerprints).duplicated()[:, None] & ~np.isin(keys, self._sound)
        order = np.flatnonzero(unchecked)[places[unchecked].argsort()]  # a disk reads fastest from front to back
        damaged = np.zeros_like(unchecked)
        damaged.flat[order] = ~self._intact(places.flat[order], keys.flat[order])
        self._sound = np.append(self._sound, keys[unchecked & ~damaged])
        return damaged

    def _intact(self, places: np.ndarray, keys: np.ndarray) -> np.ndarray:
        path = self.folder / "checksums"
        written = np.fromfile(path, np.uint64) if path.exists() else np.empty(0, np.uint64)
        expected = np.append(written, np.uint64(0))[places.clip(max=len(written))]
        return _checksums_of((self._records[place] for place in places), keys) == expected

    def _write(self, chunks: Iterable[tuple[np.ndarray, Tensor]], count: int, replaced: dict[int, int]) -> None:
        """A damaged record is `replaced` at its key's place, and new ones go to the end."""
        sound = [self._sound]
        with progress("Storing views", count) as advance:
            for keys, outputs in chunks:
                places, encoded = np.array([replaced.get(key, -1) for key in keys.tolist()]), self._encode(outputs)
                with locked(self.folder / "lock"), naming(self.folder):
                    self._write_chunk(keys, places, encoded)
                sound.append(keys)
                advance(len(keys))
        self._sound, self._sound_at = np.concatenate(sound), self._changed_at()

    def _write_chunk(self, chunk_keys: np.ndarray, places: np.ndarray, encoded: np.ndarray) -> None:
        end, new = self._count(), np.flatnonzero(places < 0)
        places[new] = end + np.arange(len(new))
        with (
            _for_writing(self.folder / "records") as records,
            _for_writing(self.folder / "checksums") as checksums,
            _for_writing(self.folder / "keys") as keys,
        ):
            keys.truncate(end * 8)
            _write_rows(records, places, encoded)
            os.fsync(records.fileno())
            _write_rows(checksums, places, _checksums_of(encoded, chunk_keys)[:, None])
            _write_rows(keys, places, chunk_keys[:, None])

    def _encode(self, outputs: Tensor) -> np.ndarray:
        if not outputs.abs().amax() <= torch.finfo(torch.float16).max:
            raise TrainingError("This backbone's activations do not fit in 16 bits. Use --views fresh.")
        records = np.empty(len(outputs), self.record)
        for field, values in self.layout.encode(outputs).items():
            records[field] = values.cpu().numpy()
        return records.view(np.uint8).reshape(len(records), -1)

    def read(self, places: np.ndarray, *, pinned: bool = False) -> Tensor:
        """The records as rows of bytes: a plain copy, which is far quicker than one field by field.

        A GPU fetches `pinned` memory by itself, while the host goes on.
        """
        self._request(places)
        if not pinned:
            return torch.from_numpy(np.take(self._records, places, axis=0, mode="clip"))
        records = torch.empty(*places.shape, self.record.itemsize, dtype=torch.uint8, pin_memory=True)
        np.take(self._records, places, axis=0, out=records.numpy(), mode="clip")
        return records

    def _request(self, places: np.ndarray) -> None:
        """Asks the disk for these records at once. Page faults would fetch them one by one, with their neighbours."""
        mapping, size = self._records.base, self.record.itemsize
        if isinstance(mapping, mmap.mmap) and sys.platform != "win32":
            for start in (places.ravel().clip(0, len(self._records) - 1) * size).tolist():
                before = start % mmap.PAGESIZE
                mapping.madvise(mmap.MADV_WILLNEED, start - before, before + size)

    def decode(self, records: Tensor, out: Tensor) -> Tensor:
        """Turns what `read` gave into trunk outputs, in `out` and on its device."""
        self.layout.decode(records.to(out.device, non_blocking=out.is_cuda), out)
        return out
