"""Refine: whitening, neighbours, a constrained Ward tree and k-means, on the pretrained features."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ncdbench.clustering.refine import Model, Steps, refine
from ncdbench.losses.basics import unit
from ncdbench.methods.base import KnownModel, Method
from ncdbench.training.data import Task, TrainingSet
from ncdbench.training.schedule import Count, Positive, Size

SAVED = ("mean", "transform", "points", "centres")


class Refine(Method):
    @dataclass(frozen=True)
    class Config:
        pretrained: bool = True
        averaged_views: Size = 9
        shrinkage: Annotated[float, Field(ge=0.01, le=1)] = 0.5  # 1 turns the whitening off
        neighbours: Count = 12
        neighbour_temperature: Positive = 0.1
        centres_from: Literal["ward", "kmeans"] = "ward"
        tree_points: Size = 30_000
        rounds: Size = 2

    published_setting = None
    mean: Tensor
    transform: Tensor
    points: Tensor
    centres: Tensor

    @classmethod
    def pretrains(cls, config: Any, setting: str) -> bool:
        return config.pretrained

    def __init__(self, config: Any, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        for name in SAVED:
            self.register_buffer(name, torch.empty(0))

    def finish(self, data: TrainingSet) -> None:
        features = data.averaged_features(self.encoder, self.config.averaged_views)
        self.fit(features, data.labels.to(features.device))

    def fit(self, features: Tensor, labels: Tensor) -> None:
        task, steps = self.task, Steps.of(self.config)
        found = refine(features, labels, task.classes, steps, first_open=task.first_open, seed=task.seed)
        for name in SAVED:
            setattr(self, name, getattr(found.model, name))
        self._pile = found.clusters[labels < 0], found.confidence[labels < 0]

    def _model(self) -> Model:
        return Model(self.mean, self.transform, self.points, self.centres, Steps.of(self.config))

    def pile_predictions(self) -> tuple[Tensor, Tensor]:
        return self._pile

    def scores(self, inputs: Tensor) -> Tensor:
        return self._model().scores(unit(self.encoder(inputs)))

    def spaces(self, inputs: Tensor) -> dict[str, Tensor]:
        return {"final": self._model().whitened(unit(self.encoder(inputs)))}
