"""From a picture's own values to 8-bit RGB in which its content is visible. docs/data.md states the rules."""

import numpy as np
from PIL import Image, ImageStat

STRIP_PIXELS = 4_000_000
CLIPPED = 0.1  # percent of the values at each end, so that a hot pixel does not set the scale
NO_DATA = (-9999, -32768, -99999, -(2**31))  # the usual fill values of rasters
NARROW = 2**14  # colour in 16 bits that spans no more holds a sensor's values, and not a finished photo
SAMPLED_SIDE = 1000  # rows and columns that are enough to find a range
LIGHT = 225  # art whose every channel is lighter than this would vanish on white


def to_rgb(picture: Image.Image, shrink: int = 1) -> Image.Image:
    """`info["adjusted"]` says whether the values were stretched, or laid on black."""
    is_deep = picture.mode.startswith("I") or picture.mode == "F"
    was_stretched = picture.info.get("adjusted") is True
    if shrink > 1:
        picture = _shrunk(picture, shrink, "F" if is_deep else "RGBA" if picture.has_transparency_data else "RGB")
    is_light = False
    if is_deep:
        rgb = _stretched(np.asarray(picture)).convert("RGB")
    elif picture.has_transparency_data:
        art = picture.convert("RGBA")
        is_light = _is_light(art)
        rgb = Image.alpha_composite(Image.new("RGBA", art.size, "black" if is_light else "white"), art).convert("RGB")
    else:
        rgb = picture.convert("RGB")
    rgb.info["adjusted"] = is_deep or is_light or was_stretched
    return rgb


def to_eight_bits(values: np.ndarray) -> Image.Image:
    """From 16-bit (row, column, channel) values. Narrow ones are stretched, all colours alike to keep the hue."""
    has_alpha = values.shape[2] in (2, 4)
    colours = values[..., :-1] if has_alpha else values
    down, across = (max(1, side // SAMPLED_SIDE) for side in values.shape[:2])
    low, high = _black_and_white(colours[::down, ::across])
    every_value = np.arange(2**16)
    is_narrow = bool(high - low <= NARROW)
    levels = _levels(every_value, low, high) if is_narrow else (every_value >> 8).astype(np.uint8)
    channels = [levels[colours[..., channel]] for channel in range(colours.shape[2])]
    if has_alpha:
        opaque = max(1, values[..., -1].max()) if is_narrow else 65535
        channels.append(_levels(every_value, 0, opaque)[values[..., -1]])
    picture = Image.merge(("LA", "RGB", "RGBA")[len(channels) - 2], [Image.fromarray(each) for each in channels])
    picture.info["adjusted"] = is_narrow
    return picture


def _shrunk(picture: Image.Image, factor: int, mode: str) -> Image.Image:
    """Strip by strip, since converting or reducing the whole would copy it."""
    small = Image.new(mode, (-(-picture.width // factor), -(-picture.height // factor)))
    rows = factor * max(1, STRIP_PIXELS // (picture.width * factor))
    for top in range(0, picture.height, rows):
        strip = picture.crop((0, top, picture.width, min(top + rows, picture.height)))
        small.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return small


def _stretched(values: np.ndarray) -> Image.Image:
    """Formats of more than 8 bits do not say what black and white are, so the picture's own range decides."""
    values = values.astype(np.float32)
    valid = (np.abs(values) < 1e30) & ~np.isin(values, NO_DATA)
    if not valid.any():
        return Image.new("L", values.shape[::-1])
    low, high = _black_and_white(values[valid])
    return Image.fromarray(_levels(np.where(valid, values, low), low, high))


def _black_and_white(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [CLIPPED, 100 - CLIPPED])
    if low == high:  # a few stars on an even sky
        low, high = values.min(), values.max()
    if low == high:  # one value throughout: read it on the smallest usual scale that holds it
        low, high = 0, next(white for white in (1, 255, 65535, high) if high <= white)
    return low, high


def _levels(values: np.ndarray, black: float, white: float) -> np.ndarray:
    return ((values - black) * (255 / (white - black))).clip(0, 255).round().astype(np.uint8)


def _is_light(art: Image.Image) -> bool:
    alpha = art.getchannel("A")
    darkest, lightest = ImageStat.Stat(alpha).extrema[0]
    if darkest == lightest:
        return False
    shown = ImageStat.Stat(art, alpha.point(lambda level: 255 * (level > lightest // 2)))
    return min(shown.mean[:3]) > LIGHT and max(shown.stddev[:3]) < 255 - LIGHT
