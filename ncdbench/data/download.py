"""Fetching a public data set: checked, unpacked safely, and never left half-written."""

import gzip
import os
import shutil
import sys
import tarfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pooch
import requests
from rich.prompt import Confirm

from ncdbench import files
from ncdbench.console import note, progress, stderr
from ncdbench.data.locate import find
from ncdbench.data.registry import Request
from ncdbench.errors import UserError

ASK_ABOVE_BYTES = 5e9
PAUSES = (0.25, 1, 2, 4, 8)  # seconds between tries; they start over whenever a try gets further
CONSENT = "NCDBENCH_LARGE_DOWNLOADS"


@dataclass(frozen=True)
class Archive:
    url: str
    size: float  # bytes, roughly
    md5s: tuple[str, ...]  # more than one where the published checksums disagree

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


def find_or_fetch(
    request: Request, name: str, words: str, is_here: Callable[[Path], bool], archives: Sequence[Archive]
) -> Path:
    """The data set's folder under the root, after unpacking `archives` in ROOT/name if it is missing."""
    if folder := find(request.root, words, is_here):
        return folder
    home = request.root / name
    require(archives, home, request)
    with working_in(home) as scratch:
        if not find(request.root, words, is_here):  # another process may have fetched it meanwhile
            paths = [fetch(archive, home, request) for archive in archives]
            for path in paths:
                unpack(path, scratch / "unpacked")
            if not find(scratch / "unpacked", words, is_here):
                listed = " and ".join(map(str, paths))
                raise UserError(f"{listed} does not hold {name} in its official layout. Delete it and run again.")
            move_in(scratch / "unpacked", home)
    if folder := find(request.root, words, is_here):
        return folder
    raise UserError(f"The archives in {home} do not hold {name} in its official layout. Fetch them again.")


def require(archives: Sequence[Archive], home: Path, request: Request) -> None:
    """Stops, before anything is written, unless each archive is at hand or may be downloaded."""
    missing = [archive for archive in archives if not local_copy(archive, home, request)]
    size = sum(archive.size for archive in missing)
    by_hand = f"download {' and '.join(archive.url for archive in missing)} into {home}"
    if missing and not request.download:
        raise UserError(
            f"{home.name} is not under {request.root}, and downloads are off. Point --root at it, or {by_hand}."
        )
    if size > ASK_ABOVE_BYTES and os.environ.get(CONSENT) != "1":
        question = f"Download {size / 1e9:.0f} GB of {home.name} to {home}?"
        if not (sys.stdin.isatty() and Confirm.ask(question, console=stderr, default=False)):
            raise UserError(
                f"{home.name} is a download of {size / 1e9:.0f} GB, which needs your consent. "
                f"Answer yes in a terminal, set {CONSENT}=1, point --root at a copy, or {by_hand}."
            )


def local_copy(archive: Archive, home: Path, request: Request) -> Path | None:
    return next(filter(Path.is_file, (home / archive.name, request.root / archive.name)), None)


@contextmanager
def working_in(home: Path) -> Iterator[Path]:
    """Locks `home` and yields an empty hidden folder in it, which no search for data looks into."""
    scratch = home / ".partial"
    try:
        home.mkdir(parents=True, exist_ok=True)
        with files.locked(home / ".lock"):
            shutil.rmtree(scratch, ignore_errors=True)  # left by a killed process
            scratch.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise UserError(f"Cannot write to {home}: {error}. Make room, or give another --root.") from error


def fetch(archive: Archive, home: Path, request: Request) -> Path:
    """The archive's file, downloaded if need be. Call it inside `working_in(home)`."""
    if path := local_copy(archive, home, request):
        return path
    note(f"Downloading {archive.url}")
    partial = home / f".{archive.name}.download"  # outside the scratch folder, so that a later run goes on from it
    try:
        _download(archive, partial)
    except requests.RequestException as error:
        raise UserError(
            f"Cannot download {archive.url}: {error}\n"
            f"Run again to go on from where it stopped, or fetch {archive.name} yourself and put it in {home}."
        ) from error
    if (md5 := pooch.file_hash(str(partial), "md5")) not in archive.md5s:
        partial.unlink()
        raise UserError(
            f"{archive.url} arrived with the checksum {md5}, not {archive.md5s[0]}, and was discarded. "
            f"Try again, or put a copy that you trust in {home}."
        )
    return partial.replace(home / archive.name)


def _download(archive: Archive, partial: Path) -> None:
    """Tries for as long as it makes progress. `pooch.retrieve` would start from nothing after each failure."""
    partial.touch()
    furthest, failures = partial.stat().st_size, 0
    while True:
        try:
            return _download_rest(archive, partial)
        except requests.RequestException as error:
            status = error.response.status_code if error.response is not None else None
            if status == requests.codes.range_not_satisfiable:  # nothing is left
                return None
            if (size := partial.stat().st_size) > furthest:
                furthest, failures = size, 0
            if failures == len(PAUSES) or (status and 400 <= status < 500 and status not in (408, 429)):
                if not size:
                    partial.unlink()
                raise
            time.sleep(PAUSES[failures])
            failures += 1


def _download_rest(archive: Archive, partial: Path) -> None:
    done = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    with partial.open("ab") as file, progress(f"{archive.name} (kB)", int(archive.size) >> 10) as advance:

        def begin(response: requests.Response, **_: object) -> None:
            if response.status_code == requests.codes.partial_content:
                advance(done >> 10)
            elif response.status_code == requests.codes.ok:  # this server sends it all again
                file.truncate(0)

        counted = SimpleNamespace(write=lambda chunk: advance(file.write(chunk) >> 10), flush=file.flush)
        downloader = pooch.HTTPDownloader(chunk_size=1 << 14, headers=headers, hooks={"response": begin}, timeout=60)
        downloader(archive.url, counted, None)


def unpack(archive: Path, folder: Path, keep: Callable[[str], bool] = lambda name: True) -> None:
    """Streams through a tar archive and extracts the members whose name `keep` accepts."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with (
            archive.open("rb") as file,
            tarfile.open(fileobj=file, mode="r:*") as tar,
            progress(f"Unpacking {archive.name} (MB)", archive.stat().st_size >> 20) as advance,
        ):
            done = 0
            while member := tar.next():
                if keep(member.name):
                    tar.extract(member, folder, filter="data")
                tar.members.clear()  # type: ignore[attr-defined]  # else it remembers every header
                advance((file.tell() >> 20) - done)
                done = file.tell() >> 20
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"Cannot unpack {archive}: {error}. Delete it and run again.") from error


def move_in(unpacked: Path, home: Path) -> None:
    """Renames what was unpacked into `home`, and replaces nothing of the user's."""
    # Archives also hold loose notes, such as CUB's attributes.txt, which may stay from an earlier copy.
    new = [path for path in unpacked.iterdir() if path.is_dir() or not (home / path.name).exists()]
    if taken := [home / path.name for path in new if (home / path.name).exists()]:
        raise UserError(f"{taken[0]} is an incomplete copy of {home.name}. Move it away and run again.")
    for path in new:
        path.rename(home / path.name)
