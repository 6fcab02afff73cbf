"""Colour in 16 bits, of which Pillow keeps only the upper 8. A camera's 10 bits lie in the lower ones."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags

PLANAR = 2  # a TIFF that holds one channel after another


def deep_colour(picture: Any, path: Path) -> np.ndarray | None:
    """The (row, column, channel) values of an opened picture, if it has colour or alpha in more than 8 bits."""
    if picture.mode not in ("RGB", "RGBA") or not _may_be_deep(picture):
        return None
    import imagecodecs  # here, since few pictures need it

    content = path.read_bytes()
    if picture.format == "PPM":
        count = 3 * picture.width * picture.height
        values = np.frombuffer(content, ">u2", count, picture.tile[0].offset).reshape(-1, picture.width, 3)
    elif picture.format == "TIFF":
        values = imagecodecs.tiff_decode(content)
        if picture.tag_v2.get(ExifTags.Base.PlanarConfiguration) == PLANAR:
            values = np.moveaxis(values, 0, 2)
    else:
        values = (imagecodecs.png_decode if picture.format == "PNG" else imagecodecs.jpeg2k_decode)(content)
    return values[..., : len(picture.mode)] if values.itemsize == 2 else None


def _may_be_deep(picture: Any) -> bool:
    match picture.format:
        case "PNG":
            return ";16" in str(picture.tile[0].args)
        case "TIFF":
            return 16 in picture.tag_v2.get(ExifTags.Base.BitsPerSample, ())
        case "PPM":  # with any other maximum, the file says what white is
            return picture.tile[0].codec_name == "ppm" and picture.tile[0].args[-1] == 65535
    return picture.format == "JPEG2000"  # Pillow does not tell its depth
