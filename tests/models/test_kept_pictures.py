"""Views that are cut on the device are those that the host would have sent."""

from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from ncdbench.data import augment_crops
from ncdbench.models import views
from ncdbench.models.kept_pictures import KeptPictures
from ncdbench.models.pictures import Pictures
from tests.helpers import inputs_of

SIZES = [(32, 32), (90, 61), (50, 170), (900, 20)]


@pytest.mark.parametrize(("room", "kept"), [(0, 0), (64 * 64 * 3, 1), (10**9, 3)])
def test_crops_are_the_hosts_however_many_pictures_are_kept(room, kept, device):
    random, opened = np.random.default_rng(0), []
    images = [Image.fromarray(random.integers(64, 192, size=(tall, wide, 3), dtype=np.uint8)) for wide, tall in SIZES]
    pictures = Pictures(np.arange(4, dtype=np.uint64), lambda row, side: opened.append(row) or images[row])
    rows, numbers = [0, 1, 2, 3, 1], [[1, 2, 3, 4, 5], [6, 7, 8, 9, 0]]
    cutter = KeptPictures(pictures, 56, torch.device(device), room)
    first = cutter.crops(rows, numbers).cpu()
    opened.clear()
    assert torch.equal(cutter.crops(rows, numbers).cpu(), first) and len(set(opened)) == 4 - kept
    assert opened.count(3) == 2  # the panorama, once for each of its views
    expected = [
        augment_crops.crops(partial(pictures.open, row), row, [view], 56)[0]
        for each in numbers
        for row, view in zip(rows, each, strict=True)
    ]
    difference = np.abs(first.numpy().astype(int) - np.stack(expected))
    assert difference.max() <= 2


def test_a_batch_of_fresh_views_keeps_its_order(colours, small, monkeypatch):
    source, rows, draws = inputs_of(colours, **small | {"views": "fresh"}).source, torch.tensor([5, 0, 9]), []
    numbers = torch.rand(2, 3, 1, generator=torch.Generator().manual_seed(0))
    for there in (False, True):
        monkeypatch.setattr(views.FreshViews, "cuts_on_device", there)
        draws.append(source.views().load(rows, numbers).cpu().int())
    assert (draws[0] - draws[1]).abs().max() <= 1
