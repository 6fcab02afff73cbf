"""Views of thumbnails, such as CIFAR's, cut and enlarged on the device: the host cannot keep up with a GPU."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ncdbench.data.augment_crops import placement, shorter_side
from ncdbench.models.views import FreshViews

MOST_SIDE = 64
MOST_BYTES = 1_000_000_000


class EnlargedViews(FreshViews):
    """The views of `FreshViews`, to within rounding. Unless all pictures are small squares of one size, it is that."""

    @cached_property
    def _thumbnails(self) -> Tensor | None:
        count, wanted = len(self.pictures.fingerprints), 2 * shorter_side(self.backbone.image_size)
        side = self.pictures.open(0, wanted).width
        if side > MOST_SIDE or count * side * side * 3 > MOST_BYTES:
            return None
        pixels = np.empty((count, side, side, 3), np.uint8)
        for row in range(count):
            if (picture := self.pictures.open(row, wanted)).size != (side, side):
                return None
            pixels[row] = np.asarray(picture)
        return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous()

    @cached_property
    def _on_device(self) -> tuple[Tensor, Tensor]:
        """The thumbnails, and Pillow's filter as a matrix from a line of theirs to an enlarged one."""
        assert self._thumbnails is not None
        side = self._thumbnails.shape[-1]
        identity = Image.fromarray(np.eye(side, dtype=np.float32))
        matrix = np.array(identity.resize((side, shorter_side(self.backbone.image_size)), Image.Resampling.BICUBIC))
        return self._thumbnails.to(self.device), torch.from_numpy(matrix).to(self.device)

    def _crops(self, rows: Sequence[int], views: Iterable[Sequence[int]]) -> list[np.ndarray]:
        """In place of a view's pixels, its image's row and its `placement`."""
        if self._thumbnails is None:
            return super()._crops(rows, views)
        spare, fingerprints = shorter_side(size := self.backbone.image_size) - size, self.pictures.fingerprints
        return [
            np.array([(row, *placement(int(fingerprints[row]), view, spare, spare)) for view in numbers])
            for row, numbers in zip(rows, views, strict=True)
        ]

    def _pixels(self, crops: np.ndarray) -> Tensor:
        if self._thumbnails is None:
            return super()._pixels(crops)
        thumbnails, matrix = self._on_device
        rows, left, top, flip = torch.from_numpy(crops).to(self.device, non_blocking=self.copies_ahead).T[:, :, None]
        steps = torch.arange(self.backbone.image_size, device=self.device)
        across, down = matrix[left + torch.where(flip > 0, steps.flip(0), steps)], matrix[top + steps]
        # Pillow goes back to bytes after each direction.
        widened = (thumbnails[rows[:, 0]].float() @ across.mT[:, None]).round_().clamp_(0, 255)
        return (down[:, None] @ widened).round_().clamp_(0, 255)
