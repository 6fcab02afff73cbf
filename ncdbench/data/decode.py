"""Reading a picture file as a viewer shows it."""

import importlib.util
import threading
import warnings
from contextlib import nullcontext
from functools import cache
from pathlib import Path

from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from ncdbench.data.tones import to_rgb
from ncdbench.errors import UserError

MAX_PIXELS = 120_000_000
LARGE_PIXELS = 25_000_000
HEIC_SUFFIXES = {".heic", ".heif", ".hif"}
SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
}
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM", "HEIF")
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# MAX_PIXELS takes the place of Pillow's own warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Editors leave megabytes of history in a PNG, and Pillow's own limit for one text is 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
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

        pillow_heif.register_heif_opener(thumbnails=False)  # a thumbnail says nothing of the picture's own bytes
    return tuple(name for name in FORMATS if name in Image.OPEN)


def open_picture(path: Path, min_side: int | None = None) -> Image.Image:
    """The upright RGB picture. A JPEG or a very large picture may come smaller, down to `min_side`.

    Its `info` has `frames`, of which this is the first, and `adjusted`: see `tones.to_rgb`.
    """
    try:
        with Image.open(path, formats=_formats()) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if min_side:
                picture.draft(None, (min_side, min_side))
            # A camera's MPO holds previews of its one photo.
            frames = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
            is_large = picture.width * picture.height > LARGE_PIXELS
            with _one_large_picture if is_large else nullcontext():
                picture.load()
                shrink = max(1, min(picture.size) // max(min_side, 1024)) if is_large and min_side else 1
                rgb = _upright(to_rgb(picture, shrink), picture.getexif())
        rgb.info["frames"] = frames
        return rgb
    except Exception as error:  # decoders raise many types for a damaged file
        raise UnreadableImage(path, _reason(path, error)) from error


def _upright(picture: Image.Image, exif: Image.Exif) -> Image.Image:
    """`ImageOps.exif_transpose` also writes the tags back, and fails on any that has the wrong type."""
    tag = exif.get(ExifTags.Base.Orientation)
    tag = tag[0] if isinstance(tag, tuple | bytes) and tag else tag
    turn = UPRIGHT.get(int(tag)) if str(tag).removesuffix(".0").isdecimal() else None  # type: ignore[arg-type]
    return picture if turn is None else picture.transpose(turn)


def _reason(path: Path, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"more than the limit of {MAX_PIXELS // 10**6} million pixels; scale it down"
    if isinstance(error, MemoryError):
        return "too large for the memory that is free; scale it down"
    if isinstance(error, UnidentifiedImageError):
        if path.suffix.lower() in HEIC_SUFFIXES and "HEIF" not in _formats():
            return "HEIC needs the extra ncdbench[heic]: pip install pillow-heif"
        if path.suffix.lower() in (".tif", ".tiff"):
            return "not a picture, or a kind of TIFF that Pillow lacks, such as colour in floats; save it in 16 bits"
        return "not a picture in a known format"
    return getattr(error, "strerror", None) or f"damaged ({error})"
