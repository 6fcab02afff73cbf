"""Where a tail's inputs come from: the store, the trunk, or pixels augmented on the device."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ncdbench.data import augment_batches, augment_crops
from ncdbench.files import digest
from ncdbench.models.backbone import Backbone
from ncdbench.models.int8 import int8_trunk
from ncdbench.models.kept_pictures import KeptPictures
from ncdbench.models.layouts import EightBits
from ncdbench.models.packed import PackedViews
from ncdbench.models.pictures import Pictures, decoding_threads, processes_here
from ncdbench.models.running import fast_products, one_ahead, pinned, sent, spare_bytes, within_memory
from ncdbench.models.store import ViewStore, view_keys
from ncdbench.models.store_limit import views_root

LARGE_VIEWS = 2
AVERAGED_VIEWS = 9  # of an image's fixed ones, over which its features are averaged
BLOCK = 256  # images in one pass without gradients


def two_different(draws: Tensor, count: int) -> Tensor:
    """For each image, two of `count` views, by its uniform `draws`."""
    first = (draws[0, :, 0] * count).long()
    return torch.stack([first, (first + 1 + (draws[1, :, 0] * (count - 1)).long()) % count])


@dataclass(frozen=True)
class Undecoded:
    """A batch's inputs before they are floats. The class-token tail reads `packed`, and then they never need to be."""

    packed: PackedViews
    decode: Callable[[], list[Tensor]]


class Views(ABC):
    """Inputs in two steps, so that `load` on the host can overlap with the work on the device."""

    draws = 1  # uniform numbers that decide one view of one image
    fixed: Sequence[int] = (0, 1, 2)  # the views that `each` can give, the centre first
    mixed_precision = False  # whether a tail trains on them in bfloat16
    tf32 = False  # whether a GPU may round the products that stay in 32 bits

    def __init__(self, pictures: Pictures, backbone: Backbone, device: torch.device, bf16: bool) -> None:
        self.pictures, self.backbone, self.device, self.bf16 = pictures, backbone, device, bf16

    def on_device(self, tensor: Tensor) -> Tensor:
        return sent(tensor, self.device)

    def run(self, network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        """A network that is not training, on a block of inputs."""
        with fast_products(self.device, tf32=self.tf32):
            return within_memory(network, inputs)

    @abstractmethod
    def load(self, rows: Tensor, draws: Tensor) -> Any:
        """Reads the augmented views that `draws` (view, image, number) decides."""

    @abstractmethod
    def inputs(self, loaded: Any) -> list[Tensor]:
        """What `load` read, as one tensor for each size of view, in view-major order. Valid until the next call."""

    def for_batch(self, loaded: Any) -> list[Tensor] | Undecoded:
        return self.inputs(loaded)

    @abstractmethod
    def each(self, rows: Tensor, view: int = augment_crops.CENTRE) -> Iterator[Tensor]:
        """One fixed view of each row, in blocks."""


class FreshViews(Views):
    """Decodes, augments and runs the trunk for every view: the exact recipe."""

    int8 = False

    @cached_property
    def _kept(self) -> KeptPictures | None:
        """Whether there is room decides only the speed, never the pixels."""
        if not self.cuts_on_device or self.pictures.whole:
            return None
        room = spare_bytes(self.device) if self.backbone.class_token_tail else 0  # a larger tail needs the memory
        return KeptPictures(self.pictures, self.backbone.image_size, self.device, room // processes_here())

    @property
    def cuts_on_device(self) -> bool:
        return self.device.type == "cuda"

    def _crops(self, rows: Sequence[int], views: Iterable[Sequence[int]]) -> list[np.ndarray]:
        def of_one(row: int, numbers: Sequence[int]) -> np.ndarray:
            fingerprint = int(self.pictures.fingerprints[row])
            opener = partial(self.pictures.open, row)
            return augment_crops.crops(
                opener, fingerprint, numbers, self.backbone.image_size, whole=self.pictures.whole
            )

        with ThreadPoolExecutor(decoding_threads(self.device)) as threads:
            return list(threads.map(of_one, rows, views))

    def _joined(self, crops: Sequence[np.ndarray] | np.ndarray) -> Tensor:
        return pinned(torch.from_numpy(np.concatenate(crops)), self.device)

    @torch.no_grad()
    def _trunk(self, crops: Tensor) -> Tensor:
        pixels = self.on_device(crops).permute(0, 3, 1, 2)
        if self.backbone.trunk is None:
            return self.backbone.normalise(pixels / 255)
        if self.int8:
            return int8_trunk(self.backbone.trunk, self.backbone.image_size)(self.backbone.normalise(pixels / 255))
        trunk = self.backbone.trunk.to(self.device)
        # On a CPU, larger chunks leave the cache, and smaller ones read the weights too often.
        chunk = max(1, 8 * 224**2 // self.backbone.image_size**2) if self.device.type == "cpu" else BLOCK

        def outputs(part: Tensor) -> Tensor:
            return trunk(self.backbone.normalise(part / 255)).float()

        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return torch.cat([self.run(outputs, part) for part in pixels.split(chunk)])

    def load(self, rows: Tensor, draws: Tensor) -> Tensor:
        numbers = 1 + (draws[:, :, 0] * 2**24).long()
        if self._kept:
            return self._kept.crops(rows.tolist(), numbers.tolist())
        return self._joined(np.stack(self._crops(rows.tolist(), numbers.T.tolist()), axis=1))

    def inputs(self, loaded: Tensor) -> list[Tensor]:
        return [self._trunk(loaded)]

    def each(self, rows: Tensor, view: int = augment_crops.CENTRE) -> Iterator[Tensor]:
        def load(block: Tensor) -> Tensor:
            return self._joined(self._crops(block.tolist(), [[view]] * len(block)))

        return (self._trunk(crops) for _, crops in one_ahead(load, rows.split(BLOCK)))

    def for_store(self, missing: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        """The views that `missing` (image, view) marks, with their keys. Each image is decoded once."""

        def load(rows: np.ndarray) -> Tensor:
            return self._joined(self._crops(rows.tolist(), [np.flatnonzero(missing[row]).tolist() for row in rows]))

        todo = np.flatnonzero(missing.any(1))
        step = max(1, BLOCK // missing.shape[1])
        for rows, crops in one_ahead(load, (todo[i : i + step] for i in range(0, len(todo), step))):
            images, views = missing[rows].nonzero()
            yield view_keys(self.pictures.fingerprints[rows[images]], views), self._trunk(crops)


def open_store(backbone: Backbone, *, bits: int, bf16: bool, int8: bool = False, tf32: bool = False) -> ViewStore:
    identity = [backbone.digest, backbone.image_size, backbone.mean, backbone.std, backbone.class_token_tail]
    identity += [augment_crops.RECIPE, bits, bf16]
    if backbone.blocks != 1:
        identity.append(f"{backbone.blocks} blocks")
    precision = "int8" if int8 else "tf32" if tf32 else "bf16" if bf16 else "fp32"
    if int8 or tf32:
        identity.append(precision)
    key = digest(identity)[:16]
    folder, shape = views_root() / key, backbone.input_shape
    title = f"{backbone.name} at {backbone.image_size} px, {precision}"
    if bits == 8 and backbone.class_token_tail and (eps := backbone.vit_eps) is not None:
        return ViewStore(folder.with_name(f"{key}-half-{eps}"), shape, 8, eps, f"{title}, in 8 bits")
    return ViewStore(folder, shape, 16, title=f"{title}, in 16 bits")


class StoredViews(Views):
    """Draws from `count` augmented views of each image, whose trunk outputs are computed once."""

    def __init__(self, fresh: FreshViews, store: ViewStore, count: int) -> None:
        super().__init__(fresh.pictures, fresh.backbone, fresh.device, fresh.bf16)
        self.store, self.count, self.fixed = store, count, range(count + 1)
        self.mixed_precision, self.tf32 = fresh.mixed_precision, fresh.tf32
        self._places = torch.from_numpy(store.fill(self.pictures.fingerprints, count, fresh.for_store))
        self.buffer = torch.empty(0)

    def drawn(self, draws: Tensor) -> Tensor:
        """The two augmented views that `draws` picks for each image, counted from 0."""
        return two_different(draws, self.count)

    def load(self, rows: Tensor, draws: Tensor) -> Tensor:
        return self._read(self._places[rows, 1 + self.drawn(draws)].flatten())

    def _read(self, places: Tensor) -> Tensor:
        return self.store.read(places.numpy(), pinned=self.device.type == "cuda")

    def inputs(self, loaded: Tensor) -> list[Tensor]:
        # One buffer serves every step: a new one this large costs more in page faults than the tail does.
        if len(self.buffer) < len(loaded):
            self.buffer = torch.empty(len(loaded), *self.store.shape, device=self.device)
        return [self.store.decode(loaded, self.buffer[: len(loaded)])]

    def for_batch(self, loaded: Tensor) -> list[Tensor] | Undecoded:
        own_inputs = type(self).inputs is not StoredViews.inputs
        if self.device.type != "cpu" or own_inputs or not isinstance(self.store.layout, EightBits):
            return self.inputs(loaded)
        return Undecoded(self.store.layout.packed(loaded), partial(self.inputs, loaded))

    def each(self, rows: Tensor, view: int = augment_crops.CENTRE) -> Iterator[Tensor]:
        reader = copy.copy(self)  # with a buffer of its own: ours may hold a batch whose gradients are still to come
        reader.buffer = torch.empty(0)
        return (reader.inputs(self._read(self._places[block, view]))[0] for block in rows.split(BLOCK))


class PixelViews(Views):
    """Keeps all images on the device, at the network's small size, and augments them there."""

    draws = augment_batches.DRAWS
    fixed = (0,)

    def __init__(self, pictures: Pictures, backbone: Backbone, device: torch.device, bf16: bool) -> None:
        super().__init__(pictures, backbone, device, bf16)
        size = backbone.image_size
        pixels = np.empty((len(pictures.fingerprints), size, size, 3), np.uint8)
        for row in range(len(pixels)):
            to_square = Image.Image.resize if pictures.whole else ImageOps.fit
            pixels[row] = np.asarray(to_square(pictures.open(row, size), (size, size)))
        self._pixels = torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous().to(device)

    def load(self, rows: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        return rows, draws

    def inputs(self, loaded: tuple[Tensor, Tensor]) -> list[Tensor]:
        rows, draws = map(self.on_device, loaded)
        pixels = self._pixels[rows] / 255
        groups = []
        for small, group in enumerate([draws[:LARGE_VIEWS], draws[LARGE_VIEWS:]]):
            if len(group):
                repeated, numbers = pixels.repeat(len(group), 1, 1, 1), group.flatten(0, 1)
                if self.backbone.augmentation == "digits":
                    groups.append(augment_batches.digits_view(repeated, numbers))
                else:
                    groups.append(augment_batches.cifar_view(repeated, numbers, small=bool(small)))
        return [self.backbone.normalise(group) for group in groups]

    def each(self, rows: Tensor, view: int = augment_crops.CENTRE) -> Iterator[Tensor]:
        return (self.backbone.normalise(self._pixels[block] / 255) for block in rows.split(BLOCK))
