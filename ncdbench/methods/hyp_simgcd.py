"""Hyp-SimGCD: SimGCD in a Poincare ball, with no projector (Liu, He and Han 2025)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from ncdbench.losses.basics import unit
from ncdbench.losses.contrastive import contrast, info_nce, supcon
from ncdbench.losses.hyperbolic import ball_distances, hyperbolic_linear, into_ball, shortened
from ncdbench.methods.base import Context, KnownModel, Method
from ncdbench.methods.base_loss import BaseLoss
from ncdbench.methods.one_head import HeadStart, Started, first_centres, head_start
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Positive, Share

PUBLISHED = {
    "cub": {"angle_temperature": 0.3},
    "cars": {"clip_length": 1.2, "angle_temperature": 0.3},
    "aircraft": {"clip_length": 2.3, "angle_temperature": 0.4},
    "cifar100-80": {"curvature": 0.01, "clip_length": 1.0, "most_distance": 0.5},
}


class HypSimGcd(Method["HypSimGcd.Config"]):
    @dataclass(frozen=True)
    class Config(BaseLoss, Started):
        curvature: Positive = 0.1
        clip_length: Positive = 2.0
        angle_temperature: Positive = 0.35
        most_distance: Share = 1.0  # the weight that distances have reached, against angles, by the end
        head_rate: Positive = 0.01
        head_start: HeadStart = "random"

    quick_rate = 0.1
    decays_vectors = needs_novel = False
    steps_itself = ("head",)
    moments: Tensor
    steps: Tensor

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        own = {"teacher_curve": "linear", "teacher_warmup": 0.15, "unsupervised_on": "all"} | head_start(context)
        return own | ({"head_rate": 0.001} if context.quick else {"epochs": 200} | PUBLISHED.get(context.data, {}))

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        bound = task.width**-0.5  # as a linear layer starts; the last column is the bias
        self.head = nn.Parameter(torch.empty(task.classes, task.width + 1).uniform_(-bound, bound))
        self.register_buffer("moments", torch.zeros(2, *self.head.shape))
        self.register_buffer("steps", torch.zeros(()))

    def start(self, data: TrainingSet) -> None:
        if self.config.head_start == "kmeans":
            centres = unit(first_centres(self, data))
            self.head.copy_(nn.functional.pad(centres - centres.mean(0), (0, 1)))

    def _points(self, features: Tensor) -> Tensor:
        return into_ball(shortened(features, self.config.clip_length), self.config.curvature)

    def _logits(self, points: Tensor) -> Tensor:
        return hyperbolic_linear(points, self.head[:, :-1], self.head[:, -1], self.config.curvature)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config, points = self.config, self._points(batch.encode(self.encoder, large_only=True))
        shown, weight, sharpness = points[:, batch.labelled], config.supervised_weight, config.angle_temperature
        angle = (1 - weight) * info_nce(points, sharpness) + weight * supcon(shown, batch.labels, 0.07 * sharpness)
        everyone, labelled = (-ball_distances(part.flatten(0, 1), config.curvature) for part in (points, shown))
        images = torch.arange(points.shape[1], device=points.device).repeat(2)
        distance = (1 - weight) * contrast(everyone, images) + weight * contrast(
            labelled / 0.07, batch.labels.repeat(2)
        )
        share = config.most_distance * batch.progress
        terms = config.terms(self._logits(points), points, batch, self.task)
        return terms | {"angle": (1 - share) * angle, "distance": share * distance}

    def after_step(self) -> None:
        """The head has its own Adam, at a constant rate."""
        assert self.head.grad is not None
        adam(
            [self.head], [self.head.grad], [self.moments[0]], [self.moments[1]], [], [self.steps], fused=True,
            amsgrad=False, beta1=0.9, beta2=0.999, lr=self.config.head_rate, weight_decay=0.0, eps=1e-8, maximize=False,
        )  # fmt: skip

    def scores(self, inputs: Tensor) -> Tensor:
        return self._logits(self._points(self.encoder(inputs))) / self.config.tau
