"""Refine in stages. Its network stays as the pretraining left it, so that the summary of earlier images stays true."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.clustering.refine import Steps
from ncdbench.clustering.summary import Summary, new_clusters
from ncdbench.clustering.whitening import whitening_of
from ncdbench.losses.basics import TAU, unit
from ncdbench.methods.base import Context, KnownModel, Method
from ncdbench.methods.continual import Continual
from ncdbench.methods.refine import Refine
from ncdbench.models.views import AVERAGED_VIEWS
from ncdbench.training.data import Task, TrainingSet
from ncdbench.training.schedule import Size


class RefineInStages(Continual["RefineInStages.Config"]):
    @dataclass(frozen=True)
    class Config(Steps):
        pretrained: bool = True
        averaged_views: Size = AVERAGED_VIEWS

    published_setting = None
    means: Tensor
    sizes: Tensor
    scatter: Tensor
    transform: Tensor

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return {} if context.trained_whole else {"pretrain_backbone_lr": 1e-3, "pretrain_from_means": True}

    @classmethod
    def pretrains(cls, config: Config, setting: str) -> bool:
        return config.pretrained

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        for name in (*Summary._fields, "transform"):
            self.register_buffer(name, torch.empty(0))

    def finish(self, data: TrainingSet) -> None:
        task, features = self.task, data.averaged_features(self.encoder, self.config.averaged_views)
        labels, summary = data.labels.to(features.device), Summary(self.means, self.sizes, self.scatter)
        if len(shown := features[labels >= 0]):
            summary = Summary.of(shown, labels[labels >= 0], task.known)
        if len(pile := features[labels < 0]):
            clusters = new_clusters(pile, summary, task.classes, self.config)
            summary = summary.joined(Summary.of(pile, clusters, task.classes))
        self.means, self.sizes, self.scatter = summary
        self.transform = whitening_of(summary.scatter, self.config.shrinkage)

    def scores(self, inputs: Tensor) -> Tensor:
        middle = self.means.mean(0)
        points, means = (unit((rows - middle) @ self.transform) for rows in (unit(self.encoder(inputs)), self.means))
        return points @ means.T / TAU


def in_stages(kind: type[Method]) -> type[Method]:
    """The class that stands for a method where the split has stages."""
    return RefineInStages if kind is Refine else kind
