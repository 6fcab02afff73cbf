"""Refine: whitening, neighbours, a constrained Ward tree and k-means, on the pretrained features."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ncdbench.clustering.kmeans import BLOCK, cluster_means, lloyd
from ncdbench.clustering.neighbours import smoothed
from ncdbench.clustering.ward import ward_centres
from ncdbench.clustering.whitening import whitening, within_class_differences
from ncdbench.losses.basics import TAU, unit
from ncdbench.methods.base import KnownModel, Method
from ncdbench.methods.one_head import first_clustering
from ncdbench.training.data import Task, TrainingSet
from ncdbench.training.schedule import Count, Positive, Size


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
    points: Tensor  # the whitened training images, which lend their neighbourhood to new ones
    centres: Tensor

    @classmethod
    def pretrains(cls, config: Any, setting: str) -> bool:
        return config.pretrained

    def __init__(self, config: Any, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        for name in ("mean", "transform", "points", "centres"):
            self.register_buffer(name, torch.empty(0))

    def finish(self, data: TrainingSet) -> None:
        features = data.averaged_features(self.encoder, self.config.averaged_views)
        self.fit(features, data.labels.to(features.device))

    def fit(self, features: Tensor, labels: Tensor) -> None:
        config, task = self.config, self.task
        self.mean, classes = features.mean(0), labels
        for turn in range(config.rounds):
            self.transform = whitening(within_class_differences(features, classes), config.shrinkage)
            self.points = self._whitened(features)
            smooth = self._smoothed(self.points)
            if turn:
                centres = cluster_means(smooth, classes, task.classes)
            elif config.centres_from == "ward":
                centres = ward_centres(smooth, labels, task.classes, task.first_open, config.tree_points)
            else:
                centres = first_clustering(smooth, labels, task).centres
            clustering = lloyd(smooth, labels, centres, task.first_open)
            self.centres, classes = clustering.centres, clustering.assignment
        pile = zip(self.points[labels < 0].split(BLOCK), smooth[labels < 0].split(BLOCK), strict=True)
        best = [self._scores(own, shared)[:, task.first_open :].softmax(1).max(1) for own, shared in pile]
        self._pile = (
            torch.cat([part.indices for part in best]) + task.first_open,
            torch.cat([part.values for part in best]),
        )

    def _whitened(self, features: Tensor) -> Tensor:
        return unit((features - self.mean) @ self.transform)

    def _smoothed(self, points: Tensor) -> Tensor:
        return smoothed(points, self.points, self.config.neighbours, self.config.neighbour_temperature)

    def _scores(self, own: Tensor, smooth: Tensor) -> Tensor:
        """An image's own feature has half the say, so that one which only its neighbours place is doubted."""
        return unit(own + smooth) @ unit(self.centres).T / TAU

    def pile_predictions(self) -> tuple[Tensor, Tensor]:
        return self._pile

    def scores(self, inputs: Tensor) -> Tensor:
        own = self._whitened(unit(self.encoder(inputs)))
        return self._scores(own, self._smoothed(own))

    def spaces(self, inputs: Tensor) -> dict[str, Tensor]:
        return {"final": self._whitened(unit(self.encoder(inputs)))}
