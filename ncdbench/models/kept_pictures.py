"""Fresh views that are cut on a GPU, so that the host decodes and resizes each picture only once."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch import Tensor

from ncdbench.data import augment_crops
from ncdbench.models.pictures import Pictures, decoding_threads
from ncdbench.models.running import sent


class KeptPictures:
    """Holds pictures on the device, at the size that their views are cut from, in at most `room` bytes."""

    def __init__(self, pictures: Pictures, size: int, device: torch.device, room: int) -> None:
        self.pictures, self.size, self.device, self.room = pictures, size, device, room
        self.kept: dict[int, Tensor] = {}
        self.panoramas: set[int] = set()  # too long to resize whole, so the host cuts their views

    def _resized(self, rows: list[int]) -> dict[int, Tensor]:
        """Of these rows, but for the panoramas."""
        found = {row: self.kept[row] for row in rows if row in self.kept}
        new = sorted(set(rows) - found.keys() - self.panoramas)
        with ThreadPoolExecutor(decoding_threads(self.device)) as threads:
            made = threads.map(lambda row: augment_crops.resized(partial(self.pictures.open, row), self.size), new)
            for row, pixels in zip(new, made, strict=True):
                if pixels is None:
                    self.panoramas.add(row)
                    continue
                found[row] = sent(torch.from_numpy(pixels), self.device)
                if pixels.nbytes <= self.room:
                    self.kept[row], self.room = found[row], self.room - pixels.nbytes
        return found

    def crops(self, rows: list[int], views: list[list[int]]) -> Tensor:
        """The views with these (view, image) numbers. Their pixels differ from the host's by rounding."""
        resized, size = self._resized(rows), self.size

        def cut(row: int, view: int) -> tuple[Tensor, bool]:
            fingerprint = int(self.pictures.fingerprints[row])
            if row not in resized:
                crop = augment_crops.crops(partial(self.pictures.open, row), fingerprint, [view], size)[0]
                return sent(torch.from_numpy(crop), self.device), False
            height, width, _ = resized[row].shape
            left, top, flip = augment_crops.window(fingerprint, view, width - size, height - size)
            return resized[row][top : top + size, left : left + size], flip

        parts, flips = zip(*(cut(*each) for numbers in views for each in zip(rows, numbers, strict=True)), strict=True)
        crops = torch.stack(parts)
        return torch.where(sent(torch.tensor(flips), self.device)[:, None, None, None], crops.flip(2), crops)
