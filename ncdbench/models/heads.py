"""What methods put on top of a feature."""

import math

import torch
from torch import Tensor, nn

from ncdbench.losses.basics import unit


class Prototypes(nn.Module):
    """Cosines to one prototype for each output. The loop resets them to unit length after every step.

    With `weight_norm` they are SimGCD's instead: as short as nn.Linear starts them, and normalised only in use. They
    then turn three times as fast at first, which keeps the known classes from taking all images from the novel ones.
    """

    weight_norm = False

    def __init__(self, width: int, outputs: int, heads: int | None = None, *, weight_norm: bool = False) -> None:
        super().__init__()
        shape = (outputs, width) if heads is None else (heads, outputs, width)
        self.weight = nn.Parameter(unit(torch.randn(shape)) / (math.sqrt(3) if weight_norm else 1))
        self.weight_norm = weight_norm

    def forward(self, features: Tensor) -> Tensor:
        return unit(features) @ self.directions().mT

    def directions(self) -> Tensor:
        return unit(self.weight) if self.weight_norm else self.weight

    @torch.no_grad()
    def set(self, directions: Tensor) -> None:
        """Points the first len(directions) prototypes along `directions`."""
        self.weight[: len(directions)] = unit(directions)


class ClusterHeads(nn.Module):
    """Several MLP heads with prototypes, computed together as one product for each layer."""

    def __init__(self, width: int, outputs: int, heads: int, hidden: int, projection: int = 256) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(width, heads * hidden), nn.BatchNorm1d(heads * hidden), nn.ReLU())
        bound = 1 / math.sqrt(hidden)  # as nn.Linear starts
        self.weight = nn.Parameter(torch.empty(heads, hidden, projection).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(heads, 1, projection).uniform_(-bound, bound))
        self.prototypes = Prototypes(projection, outputs, heads)

    def project(self, features: Tensor) -> Tensor:
        """From (view, image, channel) to (view, head, image, channel)."""
        hidden = self.hidden(features.flatten(0, 1)).unflatten(1, (len(self.weight), -1)).transpose(0, 1)
        return torch.baddbmm(self.bias, hidden, self.weight).unflatten(1, features.shape[:2]).transpose(0, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.prototypes(self.project(features))

    @torch.no_grad()
    def start_from(self, features: Tensor, clusters: Tensor) -> None:
        """Makes output k stand for cluster k, through the layers as they are. Needs evaluation mode."""
        linear, norm, _ = self.hidden
        assert isinstance(norm, nn.BatchNorm1d)
        norm.running_var, norm.running_mean = torch.var_mean(linear(features), dim=0, correction=0)
        projections = self.project(features[None])[0]
        common = projections.mean(1, keepdim=True)  # of the ReLUs, and it would make all cosines alike
        self.bias.sub_(common)
        members = torch.arange(self.prototypes.weight.shape[1], device=clusters.device)[:, None] == clusters
        self.prototypes.set(members.float() @ unit(projections - common))


def with_known(known: Tensor, novel: Tensor) -> Tensor:
    """Puts the known logits (view, image, class) before each head's (view, head, image, cluster)."""
    return torch.cat([known[:, None].expand(-1, novel.shape[1], -1, -1), novel], dim=-1)


def projector(width: int, hidden: int, *, dino_start: bool = False) -> nn.Module:
    """DINO's projection MLP, as the contrastive methods use it.

    Its output is normalised, so the size of its first weights decides how fast it turns. `dino_start` gives DINO's.
    """
    first, second, last = layers = nn.Linear(width, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 256)
    for layer in layers if dino_start else ():
        nn.init.normal_(layer.weight, std=0.02)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(first, nn.GELU(), second, nn.GELU(), last)


def dino_head(width: int, hidden: int, outputs: int, *, dino_start: bool) -> nn.Sequential:
    """The projector with DINO's last layer."""
    mlp = projector(width, hidden, dino_start=dino_start)
    return nn.Sequential(mlp, Prototypes(256, outputs, weight_norm=dino_start))


class Memory(nn.Module):
    """The newest `size` rows that were pushed, newest first."""

    rows: Tensor

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("rows", torch.empty(0, width))

    def push(self, rows: Tensor) -> None:
        self.rows = torch.cat([rows.detach()[: self.size], self.rows[: max(0, self.size - len(rows))]])
