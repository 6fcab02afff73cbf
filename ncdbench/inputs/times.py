"""When photos were taken."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL.ExifTags import IFD, Base

from ncdbench.data.decode import UnreadableImage, opened


def capture_times(paths: Iterable[Path | None]) -> np.ndarray:
    """Seconds by the camera's clock, or NaN. A file's own date is that of its copying, and so is not used."""
    stamps = pd.to_datetime(pd.Series(map(_stamp, paths), dtype=object), format="%Y:%m:%d %H:%M:%S", errors="coerce")
    return (stamps - pd.Timestamp(0)).dt.total_seconds().to_numpy(float)


def _stamp(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        with opened(path) as picture:
            # Pillow would decode a whole PNG to look for EXIF after its pixels.
            if picture.format == "PNG" and "exif" not in picture.info:
                return None
            return str(picture.getexif().get_ifd(IFD.Exif).get(Base.DateTimeOriginal)).strip("\0 ")
    except UnreadableImage:
        return None
