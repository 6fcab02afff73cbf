"""Writing down the photos that are most worth labelling."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ncdbench import files
from ncdbench.console import note
from ncdbench.curation.album import Album
from ncdbench.curation.questions import questions
from ncdbench.data.labels_file import JUNK, Entry, LabelsFile, editing
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder

ASKED_FILE = "asked.json"  # beside the runs of one data set: the fingerprints of the photos that were suggested


def suggest(
    run: str | Path,
    count: int = 50,
    *,
    out: str | Path | None = None,
    labels: str | Path | None = None,
    root: str | Path | None = None,
) -> pd.DataFrame:
    """The `count` photos most worth labelling, as `image,label` with empty labels. None is ever suggested twice.

    They are added to `out`, whose earlier rows stay. `labels` is the labels file, if it is not the run's.
    """
    if count < 1:
        raise UserError(f"--count is a number of photos, 1 or more, not {count}.")
    album = Album(RunFolder.open(run), labels, root)
    path = Path(out).expanduser() if out else None
    log = album.run.path.absolute().parent / ASKED_FILE
    with editing(path or log):
        file = LabelsFile.read(path) if path else None
        before: list[int] = []
        with suppress(OSError, ValueError):
            before = json.loads(log.read_bytes())
        asked = np.isin(album.fingerprints, np.array(before, np.uint64))
        asked[[*album.lines, *(album.photos_in(file) if file else [])]] = True
        photos = worth_asking(album, count, asked)
        if len(photos) < count:
            note(f"Only {len(photos)} photos are left to ask about.")
        if file:
            file.put([(None, Entry(album.image(photo), "")) for photo in photos])
            file.write()
        with suppress(OSError):
            files.write_json(log, before + album.fingerprints[photos].tolist())
    return pd.DataFrame({"image": pd.Series([album.image(photo) for photo in photos], dtype=object), "label": ""})


def worth_asking(album: Album, count: int, asked: np.ndarray) -> list[int]:
    """`asked` marks photos to pass over. Flagged ones are asked about only when no other is left."""
    labels, checked = album.labels()
    done = asked | checked | (labels == JUNK)
    good = np.flatnonzero(album.embedded & (album.flags == "") & (labels != JUNK))
    chosen = good[questions(album.frozen[good], torch.from_numpy(done[good]), count)].tolist()
    return (chosen + np.flatnonzero(~done & (album.flags != "")).tolist())[:count]
