"""The base of methods whose second stage learns from a moving average of their own weights."""

from typing import Any

import torch
from torch import Tensor

from ncdbench.methods.base import Method
from ncdbench.training.data import TrainingSet
from ncdbench.training.schedule import Schedule, second_stage_from


class TwoStages(Method[Any]):
    """Its config has `first_stage`, a share of the epochs, and `momentum`. Its `__init__` ends with `add_teacher`."""

    teacher: Tensor  # the moving average of all trained weights, as one vector

    def add_teacher(self) -> None:
        self.register_buffer("teacher", self._weights())
        self.second_from, self.momentum = 0, self.config.momentum  # `begin_epoch` sets the epoch

    def _trained(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.named_parameters() if value.requires_grad}

    def _weights(self) -> Tensor:
        return torch.cat([value.detach().reshape(-1) for value in self._trained().values()])

    def teacher_weights(self) -> dict[str, Tensor]:
        """By name, as `functional_call` takes them."""
        trained = self._trained()
        parts = self.teacher.split([value.numel() for value in trained.values()])
        return {name: part.view(value.shape) for (name, value), part in zip(trained.items(), parts, strict=True)}

    def rate_factor(self, schedule: Schedule, epoch: int) -> float:
        return schedule.factor_in_two_stages(epoch, self.config.first_stage)

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        self.second_from = second_stage_from(epochs, self.config.first_stage)
        if epoch == self.second_from:
            self.begin_second_stage(data)

    def begin_second_stage(self, data: TrainingSet) -> None:
        self.teacher = self._weights()

    def after_step(self) -> None:
        self.teacher.lerp_(self._weights(), 1 - self.momentum)
