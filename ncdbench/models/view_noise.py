"""New variation for stored views, borrowed from the other images of a batch.

A tail that meets the same few views in every epoch learns them by heart, and not that shifts and flips do not matter.
The difference between two views of another image is a change of that same kind, and it is new in every batch.
"""

import torch
from torch import Tensor


def with_view_noise(values: Tensor, size: float) -> Tensor:
    """`values` has the first view of each image, then the second. A `size` of 1 doubles the variance among views.

    The batch is shuffled already, so the lenders are simply the images one and two places before.
    """
    if not size:
        return values
    first, second = values.detach().chunk(2)
    change = (first - second) * (size / 2**0.5)
    return values + torch.cat([change.roll(1, 0), change.roll(2, 0)])
