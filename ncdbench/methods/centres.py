"""The base of methods that predict by the nearest of some centres."""

import torch
from torch import Tensor, nn

from ncdbench.losses.basics import TAU, unit
from ncdbench.methods.base import ConfigT, KnownModel, Method
from ncdbench.training.data import Task


class NearestCentre(Method[ConfigT]):
    centres: Tensor

    def __init__(self, config: ConfigT, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.register_buffer("centres", torch.zeros(task.classes, task.width))

    def scores(self, inputs: Tensor) -> Tensor:
        """Minus half the squared distance, up to a constant, at the usual temperature."""
        return (unit(self.encoder(inputs)) @ self.centres.T - self.centres.square().sum(1) / 2) / TAU
