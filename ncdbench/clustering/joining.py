"""Two towers' features as one: each is centred and made unit, and they are weighed for the pile at hand."""

import torch
from torch import Tensor, nn

from ncdbench.losses.basics import unit


class Joining(nn.Module):
    """The cosine of two joined rows is the weighted mean of their cosines in the two towers."""

    first_mean: Tensor
    second_mean: Tensor
    weight: Tensor  # of the second tower, from 0 to 1

    def __init__(self, first_width: int, second_width: int) -> None:
        super().__init__()
        self.width = first_width + second_width
        self.register_buffer("first_mean", torch.zeros(first_width))
        self.register_buffer("second_mean", torch.zeros(second_width))
        self.register_buffer("weight", torch.tensor(0.5))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        first, second = unit(unit(first) - self.first_mean), unit(unit(second) - self.second_mean)
        return torch.cat([first * (1 - self.weight).sqrt(), second * self.weight.sqrt()], dim=1)

    def fit(self, first: Tensor, second: Tensor, labels: Tensor) -> None:
        """On the unit features of the same rows. A label is -1 where there is none."""
        self.first_mean.copy_(first.mean(0))
        self.second_mean.copy_(second.mean(0))
