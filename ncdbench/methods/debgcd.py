"""DebGCD: SimGCD with a second head on hard pseudo-labels, weighted by a detector of the novel (Liu and Han 2025)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.losses.basics import supervised_ce
from ncdbench.losses.debiasing import agreement, hard_pseudo_labels, one_versus_all, sharpness
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.simgcd import SimGcd
from ncdbench.models.heads import Prototypes
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Share, Weight

PUBLISHED: dict[str, dict[str, Any]] = {
    "cub": {"threshold": 0.65, "hard_weight": 4.0},
    "aircraft": {"threshold": 0.85, "detector_weight": 0.01},
    "cifar10": {"threshold": 0.9, "detector_weight": 0.01},
    "cifar100-80": {"threshold": 0.55, "hard_weight": 0.5, "detector_weight": 0.001, "batch_size": 256, "lr": 0.2},
    "imagenet100": {"threshold": 0.85},
}


class DebGcd(SimGcd):
    @dataclass(frozen=True)
    class Config(SimGcd.Config):
        threshold: Share = 0.7
        hard_weight: Weight = 2.0
        detector_weight: Weight = 0.005

    config: Config
    quick_rate = 0.1
    paper_blocks = dict.fromkeys(("cub", "cars", "aircraft"), 2)

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return super().defaults(context) | ({} if context.quick else PUBLISHED.get(context.data, {}))

    @classmethod
    def departures(cls, config: Any, blocks: int) -> list[str]:
        return ["one trained block, where DebGCD trains two on fine-grained data"] if blocks == 1 else []

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.second_head = self.new_head(task.classes)
        if not task.first_open:  # in NCD there is nothing to detect
            widths = [task.width, *[config.hidden] * 4]
            hidden = [part for pair in zip(widths, widths[1:], strict=False) for part in (nn.Linear(*pair), nn.GELU())]
            self.detector = nn.Sequential(*hidden, nn.Linear(config.hidden, 256), Prototypes(256, 2 * task.known))

    def start(self, data: TrainingSet) -> None:
        super().start(data)
        if self.config.head_start == "kmeans":
            self.second_head.set(self.head.weight)

    def terms(self, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        config, first, free = self.config, self.task.first_open, batch.unlabelled
        terms, second = super().terms(features, batch), self.second_head(features)
        sure = torch.ones_like(second[:, free, 0])
        if not first:
            inside = (self.detector(features).unflatten(-1, (2, -1)) / config.tau).softmax(-2)[..., 0, :]
            sure = (2 * inside[:, free].amax(-1) - 1).abs()
            unsupervised = 0.1 * sharpness(inside[:, free]) + agreement(inside[:, free])
            supervised = one_versus_all(inside[:, batch.labelled], batch.labels)
            terms["detector"] = config.detector_weight * (supervised + unsupervised)
        guessed = hard_pseudo_labels(
            self.head(features[:, free]), second[:, free], sure, config.threshold, config.tau, first
        )
        given = supervised_ce(second[:, batch.labelled], batch.labels, config.tau)
        return terms | {"hard": config.hard_weight * (given + guessed) / 2}
