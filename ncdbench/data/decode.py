"""Reading a picture file as a viewer shows it."""

import importlib.util
import threading
import warnings
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ncdbench.errors import UserError

MAX_PIXELS = 120_000_000
LARGE_PIXELS = 25_000_000
HEIC_SUFFIXES = {".heic", ".heif", ".hif"}
SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
}
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM", "HEIF")

# MAX_PIXELS takes the place of Pillow's own warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
_one_large_picture = threading.Lock()  # many threads must not each hold half a gigabyte


class UnreadableImage(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read {self.path}: {self.reason}."


@cache
def _formats() -> tuple[str, ...]:
    Image.init()
    if importlib.util.find_spec("pillow_heif"):
        import pillow_heif

        pillow_heif.register_heif_opener()
    return tuple(name for name in FORMATS if name in Image.OPEN)


def open_picture(path: Path, min_side: int | None = None) -> Image.Image:
    """The upright RGB picture. A JPEG may be decoded smaller, down to `min_side`."""
    try:
        with Image.open(path, formats=_formats()) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if min_side:
                picture.draft(None, (min_side, min_side))
            with _one_large_picture if picture.width * picture.height > LARGE_PIXELS else nullcontext():
                ImageOps.exif_transpose(picture, in_place=True)
                return _to_rgb(picture)
    except MemoryError:
        raise
    except Exception as error:  # decoders raise many types for a damaged file
        raise UnreadableImage(path, _reason(path, error)) from error


def _reason(path: Path, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"more than the limit of {MAX_PIXELS // 10**6} million pixels; scale it down"
    if isinstance(error, UnidentifiedImageError):
        if path.suffix.lower() in HEIC_SUFFIXES and "HEIF" not in _formats():
            return "HEIC needs the extra ncdbench[heic]: pip install pillow-heif"
        return "not a picture in a known format"
    return getattr(error, "strerror", None) or f"damaged ({error})"


def _to_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I") or picture.mode == "F":
        picture = _to_8_bits(picture)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _to_8_bits(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    values = np.asarray(picture)
    if picture.mode.startswith("I;16"):
        return Image.fromarray((values >> 8).astype(np.uint8))
    # 32-bit formats do not say what white is: take the smallest usual range that holds the values.
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0).clip(min=0)
    brightest = values.max()
    white = next(level for level in (1, 255, 65535, brightest) if brightest <= level)
    return Image.fromarray((values * (255 / white)).round().astype(np.uint8))
