"""A backbone: a frozen trunk that every model of a run shares, and a tail that each model trains."""

import copy
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import timm
import torch
from timm.models.eva import Eva
from timm.models.resnet import ResNet
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from ncdbench.console import note
from ncdbench.errors import UserError, unknown
from ncdbench.models import eva, hub, networks, vit, weights
from ncdbench.models.catalogue import BACKBONES, HUB, WEIGHT_SUFFIXES, short_name

CIFAR100_COLOURS = (0.507, 0.487, 0.441), (0.267, 0.256, 0.276)
CIFAR10_COLOURS = (0.491, 0.482, 0.447), (0.202, 0.199, 0.201)


@dataclass(frozen=True)
class Backbone:
    name: str
    digest: str  # of the starting weights
    image_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    augmentation: Literal["crop", "cifar", "digits"]
    trunk: nn.Module | None  # None when the tail starts from pixels
    new_tail: Callable[[], nn.Module]
    class_token_tail: bool = False  # the trunk gives `vit.class_token_rows`, and the whole tail runs on one token
    blocks: int = 1  # that the tail holds

    @property
    def trained_whole(self) -> bool:
        return self.augmentation != "crop"

    def normalise(self, pixels: Tensor) -> Tensor:
        """Takes pixels from 0 to 1. Scalars keep this free of copies to the device."""
        channels = [(pixels[:, c] - self.mean[c]) / self.std[c] for c in range(3)]
        return torch.stack(channels, dim=-1).permute(0, 3, 1, 2)  # channels-last, for the convolutions

    @torch.no_grad()
    def shapes(self) -> tuple[tuple[int, ...], int]:
        """The shape of the tail's input for one view, and the width of its feature."""
        inputs = torch.zeros(1, 3, self.image_size, self.image_size)
        if self.trunk is not None:
            inputs = self.trunk(inputs.to(next(self.trunk.parameters()).device)).cpu()
        with torch.random.fork_rng(devices=[]):
            return tuple(inputs.shape[1:]), self.new_tail().eval()(inputs).shape[1]


def load_backbone(
    name: str,
    *,
    image_size: int | None = None,
    architecture: str | None = None,
    dataset: str | None = None,
    blocks: int = 1,
    corrected: bool = True,
    download: bool = True,
) -> Backbone:
    """`name` is a short name, a timm model or a weights file.

    The last `blocks` blocks of a transformer train, or as many stages of another network. A network that is trained
    whole ignores the number. Without `corrected`, it has the activation, pooling and colours of the oldest stored runs.
    """
    name = short_name(name)
    path = Path(name).expanduser()
    version = (path.resolve(), path.stat().st_ctime_ns) if path.is_file() else None
    load = partial(_load, name, version, image_size, architecture, dataset == "cifar10", blocks, corrected)
    return load() if version else hub.cached_or_fetched(load, download=download)


@lru_cache(maxsize=2)  # a sweep asks for the same backbone run after run
def _load(
    name: str, version: object, size: int | None, architecture: str | None, cifar10: bool, blocks: int, corrected: bool
) -> Backbone:
    entry = BACKBONES.get(name)
    mean, std = CIFAR10_COLOURS if cifar10 else CIFAR100_COLOURS
    if entry and entry.source == "scratch":
        size = size or entry.image_size
        if name == "tiny":
            return Backbone(name, "random", size, (0.5,) * 3, (0.5,) * 3, "digits", None, networks.tiny_network)
        return Backbone(name, "random", size, mean, std, "cifar", None, networks.cifar_resnet18)
    if entry:
        fetch = weights.from_timm if entry.source == "timm" else weights.from_transformers
        network, size = fetch(entry.model), size or entry.image_size
    elif version:
        network, name = weights.from_file(Path(name).expanduser(), architecture, corrected=corrected), Path(name).name
    elif Path(name).suffix.lower() in WEIGHT_SUFFIXES:
        raise UserError(f"The weights file {name} does not exist.")
    elif name.startswith(HUB):
        network = weights.from_hub(name.removeprefix(HUB))
    elif timm.is_model(model := name.removeprefix("timm/")):
        network = weights.from_timm(weights.as_trained(model) if corrected else model)
    else:
        raise unknown("backbone", name, [*BACKBONES, *timm.list_pretrained()])
    if not hasattr(network, "pretrained_cfg"):  # the CIFAR ResNet, from a file
        new_tail = partial(copy.deepcopy, network)
        return Backbone(name, digest_of(network), size or 32, mean, std, "cifar", None, new_tail)
    is_eva = corrected and isinstance(network, Eva) and eva.can_split(network)
    if is_eva:
        eva.pool_as_pretrained(network)
        network.pretrained_cfg = network.pretrained_cfg | {"correction": network.global_pool}
    return _split(name, network.eval(), size, blocks, is_eva)


def digest_of(network: nn.Module) -> str:
    hashed = hashlib.sha256()
    for key, tensor in sorted(network.state_dict().items()):
        hashed.update(key.encode())
        hashed.update(tensor.contiguous().numpy().tobytes())
    # The same tensors compute something else with other heads, another epsilon or another activation.
    for part in network.modules():
        settings = [getattr(part, name) for name in ("num_heads", "eps") if hasattr(part, name)]
        if settings or "ELU" in type(part).__name__:
            hashed.update(repr(settings or type(part).__name__).encode())
    if correction := getattr(network, "pretrained_cfg", {}).get("correction"):
        hashed.update(repr(correction).encode())
    return hashed.hexdigest()


def _split(name: str, network: Any, size: int | None, blocks: int, is_eva: bool) -> Backbone:
    config = network.pretrained_cfg
    digest = digest_of(network)  # before resampling, whose last bits differ between machines
    size = size or config["input_size"][-1]
    resize(name, network, size)
    trunk: nn.Module | None = None
    tail: nn.Module
    fast = False
    if type(network) is VisionTransformer:
        most = len(network.blocks)
        reason = vit.why_plain(network)
        if reason:
            note(f"{name} runs its plain last block, which is slower, because {reason}.")
        fast = reason is None and blocks == 1
        trunk = vit.Trunk(network, for_class_token=fast, trained=blocks)
        tail = (vit.PlainTail if reason else vit.ClassTokenTail)(network, blocks)
    elif is_eva:
        most, trunk, tail = len(network.blocks), eva.EvaTrunk(network, blocks), eva.EvaTail(network, blocks, size)
    elif isinstance(network, ResNet):
        most = 4
        names = ["conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3", "layer4"]
        parts = [network.get_submodule(part) for part in names]
        trunk, tail = nn.Sequential(*parts[:-blocks]), nn.Sequential(*parts[-blocks:], network.global_pool)
    else:
        note(f"{name} has no fast path: the whole network runs for every view, and its last stage trains.")
        tail = networks.LastStage(network, blocks)
        most = tail.stages
    if not 1 <= blocks <= most:
        raise UserError(f"trained_blocks must be from 1 to {most} for {name}, not {blocks}.")
    new_tail = partial(copy.deepcopy, copy.deepcopy(tail))
    if trunk is not None:
        trunk.requires_grad_(False)
    mean, std = tuple(config["mean"]), tuple(config["std"])
    return Backbone(name, digest, size, mean, std, "crop", trunk, new_tail, fast, blocks)


def resize(name: str, network: Any, size: int) -> None:
    if isinstance(network, VisionTransformer | Eva) and size % (patch := network.patch_embed.patch_size[0]):
        nearest = max(patch, round(size / patch) * patch)
        raise UserError(f"{name} cuts images into {patch}-pixel patches. Use --image-size {nearest}.")
    own = network.pretrained_cfg["input_size"][-1]
    if hasattr(network, "set_input_size"):
        network.set_input_size(img_size=(size, size))
    elif network.pretrained_cfg.get("fixed_input_size") and size != own:
        raise UserError(f"{name} takes only --image-size {own}.")
