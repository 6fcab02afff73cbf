"""The published way to train, with ncdbench's own heads and losses.

timm's whole network runs for every view with only its last block trainable, the teacher is a second whole
network, all is in 32 bits, and torchvision transforms each image in a DataLoader.
"""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from ncdbench.methods.base import Method
from ncdbench.models.backbone import Backbone
from ncdbench.training.data import Batch

MOST_WORKERS = 8  # each holds two batches in shared memory


def whole_network(backbone: Backbone) -> nn.Module:
    trunk: Any = backbone.trunk
    network = copy.deepcopy(trunk.vit).requires_grad_(False)
    network.blocks[-1].requires_grad_(True)
    return network


class TwoViews(Dataset[Tensor]):
    def __init__(self, paths: list[Path], backbone: Backbone) -> None:
        self.paths = paths
        self.transform = transforms.Compose(
            [
                transforms.Resize(round(backbone.image_size * 256 / 224), transforms.InterpolationMode.BICUBIC),
                transforms.RandomCrop(backbone.image_size),
                transforms.RandomHorizontalFlip(),
                transforms.ToTensor(),
                transforms.Normalize(backbone.mean, backbone.std),
            ]
        )

    def __getitem__(self, row: int) -> Tensor:
        image = Image.open(self.paths[row]).convert("RGB")
        return torch.stack([self.transform(image), self.transform(image)])


def steps(
    method: Method, images: TwoViews, labels: Tensor, batches: list[Tensor], device: torch.device
) -> Iterator[None]:
    """Takes one training step each time it is advanced. Each batch has its labelled rows first."""
    trainable = [parameter for parameter in method.parameters() if parameter.requires_grad]
    optimizer = torch.optim.SGD(trainable, lr=1e-3, momentum=0.9, weight_decay=5e-5)
    order = [rows.tolist() for rows in batches]
    workers = min(torch.get_num_threads(), MOST_WORKERS)
    loader = DataLoader(images, batch_sampler=order, num_workers=workers, pin_memory=device.type == "cuda")
    for rows, views in zip(batches, loader, strict=True):
        pixels = views.to(device).transpose(0, 1).flatten(0, 1)
        shown = labels[rows][labels[rows] >= 0].to(device)
        loss = torch.stack(list(method.train().loss(Batch(rows, shown, 0, 0.0, [pixels])).values())).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield
