"""The augmentation of pretrained backbones: resize, crop and flip, drawn for each image and view."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

# Stored views are keyed by this: change it with any change to the pixels that `crops` returns.
RECIPE = "shorter side to 256/224, bicubic; random crop; flip; 1"
CENTRE = 0


def shorter_side(size: int) -> int:
    """Of the resized image that views of this size are cut from."""
    return round(size * 256 / 224)


def placement(fingerprint: int, view: int, spare_width: int, spare_height: int) -> tuple[int, int, bool]:
    """A view's left and top edges, and whether it is flipped.

    The draw depends on the image's content and the view's number alone, so a view is the same in every run.
    """
    if view == CENTRE:
        return round(spare_width / 2), round(spare_height / 2), False
    random = np.random.default_rng([fingerprint, view])
    return int(random.integers(spare_width + 1)), int(random.integers(spare_height + 1)), random.random() < 0.5


def crops(
    open_image: Callable[[int], Image.Image], fingerprint: int, views: Sequence[int], size: int, *, whole: bool = False
) -> np.ndarray:
    """Views of one image as (view, size, size, 3) bytes. View `CENTRE` is the evaluation crop.

    With `whole`, a view leaves out no more of the long side than of the short one, and is squeezed to a square.
    """
    shorter = shorter_side(size)
    image = open_image(2 * shorter)  # a margin, since a JPEG decoded at reduced size is filtered coarsely
    zoom = shorter / min(image.size)
    width, height = (max(shorter, int(side * zoom)) for side in image.size)
    wide, tall = (side - (shorter - size) if whole else size for side in (width, height))
    result = np.empty((len(views), size, size, 3), np.uint8)
    for place, view in enumerate(views):
        left, top, flip = placement(fingerprint, view, width - wide, height - tall)
        # Resizing only the cropped box keeps a long panorama as cheap as a square.
        across, down = image.width / width, image.height / height
        box = (
            left * across,
            top * down,
            min((left + wide) * across, image.width),
            min((top + tall) * down, image.height),
        )
        pixels = np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box))
        result[place] = pixels[:, ::-1] if flip else pixels
    return result
