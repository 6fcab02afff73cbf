"""When, where and with what each photo was taken."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL.ExifTags import GPS, IFD, Base

from ncdbench.console import progress
from ncdbench.data.decode import opened
from ncdbench.data.remembered import recall, remember

PLACE = ["latitude", "longitude"]
COLUMNS = ["taken", "camera", *PLACE]


def exif_table(paths: Sequence[Path | None], fingerprints: Sequence[int], folder: Path | None) -> pd.DataFrame:
    """A row for each photo, and only the columns that some photo fills. Those of a `folder` are read only once."""
    keys, rows = list(map(str, fingerprints)), []
    known = (folder and recall(folder, "exif")) or {}
    with progress("Reading EXIF", len(paths)) as advance:
        for path, key in zip(paths, keys, strict=True):
            rows.append(known[key] if key in known else _exif(path) if path else {})
            advance(1)
    if folder and not known.keys() >= set(keys):
        remember(folder, "exif", known | dict(zip(keys, rows, strict=True)))
    table = pd.DataFrame(rows, range(len(paths)), COLUMNS).dropna(axis=1, how="all")
    return table.fillna({"taken": "", "camera": ""})


def capture_times(paths: Iterable[Path | None]) -> np.ndarray:
    """Seconds by the camera's clock, or NaN. The time of an edit or of a copy would join unrelated photos."""
    stamps = pd.Series([path and _exif(path).get("captured") for path in paths], dtype=object)
    return (pd.to_datetime(stamps, errors="coerce") - pd.Timestamp(0)).dt.total_seconds().to_numpy(float)


def _exif(path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    # Cameras and editors write all kinds of nonsense here, and none of it is a reason to lose a photo.
    with suppress(Exception), opened(path) as picture:
        if picture.format == "PNG" and "exif" not in picture.info:  # Pillow would decode it to look further
            return found
        exif = picture.getexif()
        make, model = (_text(exif.get(tag)) for tag in (Base.Make, Base.Model))
        is_in_model = model.casefold().startswith(make.partition(" ")[0].casefold())
        found["camera"] = (model if is_in_model else f"{make} {model}".strip()) or None
        with suppress(ValueError):
            original = exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal)
            taken = _text(original or exif.get(Base.DateTime))
            found["taken"] = datetime.strptime(taken[:19].replace("-", ":"), "%Y:%m:%d %H:%M:%S").isoformat(" ")
            found["captured"] = found["taken"] if original else None
        gps = exif.get_ifd(IFD.GPSInfo)
        latitude = _degrees(gps[GPS.GPSLatitude], gps.get(GPS.GPSLatitudeRef))
        longitude = _degrees(gps[GPS.GPSLongitude], gps.get(GPS.GPSLongitudeRef))
        if math.isfinite(latitude + longitude) and (latitude or longitude):  # a camera without a fix writes zeros
            found |= {"latitude": latitude, "longitude": longitude}
    return found


def _text(value: Any) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")
    return text.partition("\0")[0].strip()


def _degrees(parts: Sequence[Any], side: Any) -> float:
    degrees = sum(float(part) / 60**place for place, part in enumerate(parts))
    return round(-degrees if _text(side).upper() in ("S", "W") else degrees, 6)
