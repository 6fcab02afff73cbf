"""Thumbnails that are enlarged on the device give the views that Pillow cuts on the host."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from ncdbench.models.backbone import Backbone
from ncdbench.models.enlarged import EnlargedViews
from ncdbench.models.views import FreshViews, Pictures


def both_kinds(shapes, size, device, whole=False):
    """Without a trunk, and with this deviation, the inputs are the grey levels themselves."""
    random, opened = np.random.default_rng(0), []
    images = [Image.fromarray(random.integers(256, size=(*shape, 3), dtype=np.uint8)) for shape in shapes]

    def open_image(row, side):
        opened.append(row)
        return images[row]

    pictures = Pictures(random.integers(2**63, size=len(shapes)).astype(np.uint64), open_image, whole)
    backbone = Backbone("none", "", size, (0.0,) * 3, (1 / 255,) * 3, "crop", None, nn.Identity)
    return *(kind(pictures, backbone, torch.device(device), False) for kind in (FreshViews, EnlargedViews)), opened


def all_views(views):
    rows, draws = torch.tensor([3, 0, 0, 2]), torch.rand(2, 4, 1, generator=torch.Generator().manual_seed(0))
    stored = [outputs for _, outputs in views.for_store(np.tri(4, 3, dtype=bool))]
    return torch.cat([*views.inputs(views.load(rows, draws)), *views.each(rows), *views.each(rows, 2), *stored]).cpu()


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("side, size", [(32, 224), (28, 112), (64, 98), (20, 16)])
def test_the_views_are_pillows(side, size, whole, device):
    on_host, on_device, opened = both_kinds([(side, side)] * 4, size, device, whole)
    gaps = (all_views(on_host) - all_views(on_device)).abs()
    assert gaps.max() < 2.5
    assert (gaps > 0.5).float().mean() < 0.02  # halves may round either way
    opened.clear()
    all_views(on_device)
    assert not opened


@pytest.mark.parametrize("shapes", [[(32, 32)] * 3 + [(30, 32)], [(32, 32)] * 3 + [(40, 40)], [(80, 80)] * 4])
def test_other_pictures_are_cut_on_the_host(shapes, device):
    on_host, on_device, _ = both_kinds(shapes, 28, device)
    assert torch.equal(all_views(on_host), all_views(on_device))
