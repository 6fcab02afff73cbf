"""Reading a picture file as a viewer shows it."""

import importlib.util
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from ncdbench.borrowed import Setting
from ncdbench.data.deep_colour import deep_colour
from ncdbench.data.placeholders import why_absent
from ncdbench.data.tones import to_eight_bits, to_rgb
from ncdbench.errors import UserError

MAX_PIXELS = 120_000_000
LARGE_PIXELS = 25_000_000
HEIC_SUFFIXES = {".heic", ".heif", ".hif"}
SUFFIXES = HEIC_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
}
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM")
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
_pixel_limit = Setting(Image, "MAX_IMAGE_PIXELS", 2 * MAX_PIXELS)
# Editors leave megabytes of history in a PNG, and Pillow's own limit for one text is 1 MB.
_text_limit = Setting(PngImagePlugin, "MAX_TEXT_CHUNK", PngImagePlugin.MAX_TEXT_MEMORY)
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
    return tuple(name for name in FORMATS if name in Image.OPEN)


@cache
def _reads_heic() -> bool:
    return bool(importlib.util.find_spec("pillow_heif"))


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=_formats())
    except UnidentifiedImageError:
        if _reads_heic():
            import pillow_heif  # used without registering it, which would change `Image.open` for the caller

            if pillow_heif.is_supported(path):
                return pillow_heif.HeifImageFile(path)
        raise


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The file as Pillow opens it, not yet decoded. Any error in the block becomes `UnreadableImage`."""
    try:
        with _pixel_limit.borrowed(), _text_limit.borrowed(), _open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except Exception as error:  # decoders raise many types for a damaged file
        raise UnreadableImage(path, why_absent(path) or _reason(path, error)) from error


def open_picture(path: Path, min_side: int | None = None) -> Image.Image:
    """The upright RGB picture. A JPEG or a very large picture may come smaller, down to `min_side`.

    Its `info` has `frames`, of which this is the first, and `adjusted`: see `tones.to_rgb`.
    """
    with opened(path) as picture:
        if min_side and picture.format != "HEIF":  # its draft is a thumbnail, which may show something else
            picture.draft(None, (min_side, min_side))
        # A camera's MPO holds previews of its one photo.
        frames = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        is_large = picture.width * picture.height > LARGE_PIXELS
        with _one_large_picture if is_large else nullcontext():
            if (values := deep_colour(picture, path)) is None:
                picture.load()
            decoded = picture if values is None else to_eight_bits(values)
            shrink = max(1, min(picture.size) // max(min_side, 1024)) if is_large and min_side else 1
            rgb = _upright(to_rgb(decoded, shrink), picture.getexif())
    rgb.info["frames"] = frames
    return rgb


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
        if path.suffix.lower() in HEIC_SUFFIXES and not _reads_heic():
            return "HEIC needs the extra ncdbench[heic]: pip install pillow-heif"
        if path.suffix.lower() in (".tif", ".tiff"):
            return "not a picture, or a kind of TIFF that Pillow lacks, such as colour in floats; save it in 16 bits"
        return "not a picture in a known format"
    return getattr(error, "strerror", None) or f"damaged ({error})"
