"""Finding unreadable pictures before training, and fingerprinting the others."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ncdbench import files
from ncdbench.console import progress
from ncdbench.data.decode import UnreadableImage, open_picture
from ncdbench.data.images import Images
from ncdbench.errors import UserError

CHUNK = 512
SQUEEZED = 0x5DEECE66D1234567


def check_images(images: Images, rows: np.ndarray, *, whole: bool = False) -> tuple[np.ndarray, dict[int, str]]:
    """A fingerprint of each row's content (0 if unreadable), and the reason for each unreadable row.

    Readable files are remembered, so a second call costs one `stat` for each. With `whole`, an oblong picture has
    other views than when it is cropped, and so gets another fingerprint.
    """
    fingerprints = np.zeros(len(rows), np.uint64)
    problems: dict[int, str] = {}
    with (
        _open_cache() as cache,
        ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool,
        progress("Checking images", len(rows)) as advance,
    ):
        for start in range(0, len(rows), CHUNK):
            chunk = [int(row) for row in rows[start : start + CHUNK]]
            results = _check_chunk(images, chunk, cache, pool)
            for offset, row in enumerate(chunk):
                result = results[row]
                if isinstance(result, str):
                    problems[row] = result
                else:
                    fingerprints[start + offset] = int.from_bytes(result[:8], "little") ^ (
                        SQUEEZED if whole and result[8] else 0
                    )
            advance(len(chunk))
    return fingerprints, problems


@contextmanager
def _open_cache() -> Iterator[sqlite3.Connection]:
    path = files.cache_root() / "readable.sqlite"
    fix = "set NCDBENCH_CACHE to a folder that you can write to and that has room"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make the cache {path.parent}: {error.strerror}. Make it, or {fix}.") from error
    try:
        with closing(sqlite3.connect(path, timeout=600)) as cache:
            cache.execute("CREATE TABLE IF NOT EXISTS pictures (path PRIMARY KEY, stamp, content) WITHOUT ROWID")
            yield cache
    except sqlite3.Error as error:
        raise UserError(f"Cannot use {path}: {error}. Delete it if it is damaged, or {fix}.") from error


def _check_chunk(
    images: Images, rows: list[int], cache: sqlite3.Connection, pool: ThreadPoolExecutor
) -> dict[int, bytes | str]:
    """For each row 8 bytes of its content's hash and one that marks an oblong picture, or why it is unreadable."""
    results: dict[int, bytes | str] = {}
    unseen: list[tuple[int, Path, str]] = []
    for row in rows:
        path = images.path(row)
        if path is None:
            picture = images.open(row)
            results[row] = hashlib.sha256(picture.tobytes()).digest()[:8] + bytes([picture.width != picture.height])
            continue
        try:
            stat = path.stat()
        except OSError as error:
            results[row] = error.strerror or str(error)
            continue
        stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
        query = "SELECT content FROM pictures WHERE path = ? AND stamp = ?"
        if seen := cache.execute(query, (bytes(path.absolute()), stamp)).fetchall():
            results[row] = seen[0][0]
        else:
            unseen.append((row, path, stamp))

    readable = []
    for (row, path, stamp), result in zip(unseen, pool.map(_read, [u[1] for u in unseen]), strict=True):
        results[row] = result
        if isinstance(result, bytes):
            readable.append((bytes(path.absolute()), stamp, result))
    if readable:
        with cache:
            cache.executemany("INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", readable)
    return results


def _read(path: Path) -> bytes | str:
    if not path.is_file():  # opening a pipe would wait for ever
        return "not a file"
    try:
        picture = open_picture(path, min_side=8)  # a JPEG decoded small is still read to its end
    except UnreadableImage as error:
        return error.reason
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:8] + bytes([picture.width != picture.height])
