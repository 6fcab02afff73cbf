"""A pile that a program gave from memory has no folder to keep its collection in, so each run's folder does."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ncdbench import files
from ncdbench.curation.export import TABLE
from ncdbench.curation.journal import Journal
from ncdbench.curation.labels import USUAL
from ncdbench.curation.photos import OWN_COLUMNS, Photos, places_among
from ncdbench.curation.places import place_in_run
from ncdbench.curation.state import WORK
from ncdbench.data.exif import PLACE
from ncdbench.data.images import Images
from ncdbench.data.table import FileImages
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder

FILES = ".photos.json"  # in a run's folder: where the paths of a list or a DataFrame start, and its other columns


def note_files(run: RunFolder, images: Images, columns: pd.DataFrame | None) -> None:
    if isinstance(images, FileImages) and files.is_writable(run.path):
        heads = [] if columns is None else list(map(str, columns))
        files.write_json(run.path / FILES, {"folder": str(images.folder.absolute()), "columns": heads})


def photos_of(run: RunFolder) -> Photos:
    """With the other columns of the run's own table, and with their files if all still show the same."""
    photos = Photos.of_run(run, None, None)
    with suppress(OSError, ValueError, KeyError):
        saved = pd.read_csv(run.path / TABLE, dtype=object, na_filter=False).set_index("image")
        others = saved.drop(columns=OWN_COLUMNS[1:]).reindex(pd.Index(photos.images.names, dtype=object))
        photos = Photos.of_run(run, None, others := others.reset_index(drop=True))
        noted = json.loads((run.path / FILES).read_bytes())
        images = FileImages(Path(noted["folder"]), photos.images.names)
        if photos.are_among(images, whole=run.result.config.get("framing") == "whole"):
            # A place from EXIF would get into an export, if it passed for a column of the user's.
            return Photos.of_run(
                run, images, others.drop(columns=list({*PLACE} - {*noted["columns"]}), errors="ignore")
            )
    return photos


def inherit_work(run: RunFolder) -> bool:
    """Gives a run that has no collection yet the one last worked on, of those that are mostly of its photos."""
    own = place_in_run(run).journal
    if own.exists():
        return False
    fingerprints = run.read_features("fingerprints")["fingerprints"]
    others = {place_in_run(other).journal: other for other in RunFolder.finished_in(run.path.parent)}
    for path in sorted(filter(Path.exists, others), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(UserError, OSError):
            shared = places_among(fingerprints, others[path].read_features("fingerprints")["fingerprints"]) >= 0
            if shared.mean() > 0.5 and any(step.kind in WORK for step in Journal(path).steps()):
                # The labels file stays behind, since its rows may number the photos otherwise. It is not "deleted".
                Journal(shutil.copyfile(path, own)).set_note(f"written {USUAL}", None)
                return True
    return False
