"""The augmentation of pretrained backbones: resize, crop and flip, drawn for each image and view."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

# Stored views are keyed by this: change it with any change to the pixels that `crops` returns.
RECIPE = "shorter side to 256/224, bicubic; random crop; flip; 1"
CENTRE = 0


def crops(
    open_image: Callable[[int], Image.Image], fingerprint: int, views: Sequence[int], size: int, *, whole: bool = False
) -> np.ndarray:
    """Views of one image as (view, size, size, 3) bytes. View `CENTRE` is the evaluation crop.

    The draw depends on the image's content and the view's number alone, so a view is the same in every run.
    With `whole`, a view leaves out no more of the long side than of the short one, and is squeezed to a square.
    """
    shorter = round(size * 256 / 224)
    image = open_image(2 * shorter)  # a margin, since a JPEG decoded at reduced size is filtered coarsely
    zoom = shorter / min(image.size)
    width, height = (max(shorter, int(side * zoom)) for side in image.size)
    wide, tall = (side - (shorter - size) if whole else size for side in (width, height))
    result = np.empty((len(views), size, size, 3), np.uint8)
    for place, view in enumerate(views):
        left, top, flip = round((width - wide) / 2), round((height - tall) / 2), False
        if view != CENTRE:
            random = np.random.default_rng([fingerprint, view])
            left, top = random.integers([width - wide + 1, height - tall + 1]).tolist()
            flip = random.random() < 0.5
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
