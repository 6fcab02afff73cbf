"""ORCA: open-world semi-supervised learning with an uncertainty-adaptive margin (Cao et al. 2022)."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ncdbench.losses.basics import supervised_ce
from ncdbench.losses.pairwise import partner_agreement, random_classmates
from ncdbench.losses.self_labelling import mean_entropy
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.base_loss import nearest_pair_loss
from ncdbench.methods.one_head import HeadStart, OneHead, Started
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Positive, Share, Weight


class Orca(OneHead["Orca.Config"]):
    @dataclass(frozen=True)
    class Config(Started):
        tau: Positive = 0.1
        largest_margin: Share = 0.5
        entropy_weight: Weight = 1.0
        head_start: HeadStart = "random"

    quick_rate = 0.1
    margin: Tensor

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        if context.quick:
            # A short run stays unsure to its end, and a margin of 0.5 then leaves the labels no say.
            return super().defaults(context) | {"batch_size": context.wide_batch, "largest_margin": 0.25}
        own = {"epochs": 200, "batch_size": 512, "lr": 0.1, "warmup_epochs": 0, "milestones": (0.7, 0.9)}
        return super().defaults(context) | (own if context.paper_resnet else {})

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.register_buffer("margin", torch.zeros(()))

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        tops = [self.scores(inputs).softmax(1).amax(1) for inputs in data.views.each(data.unlabelled)]
        self.margin = (1 - torch.cat(tops).mean()).clamp(max=self.config.largest_margin)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        tau, labelled = self.config.tau, len(batch.labels)
        features = batch.encode(self.encoder, large_only=True)
        logits = self.head(features)
        # Adding to the true class's cosine slows the known classes while the model is unsure of the rest.
        eased = logits[0, batch.labelled] + self.margin * F.one_hot(batch.labels, self.task.classes)
        classmates = partner_agreement((logits[:, batch.labelled] / tau).softmax(-1), random_classmates(batch.labels))
        neighbours = nearest_pair_loss(logits / tau, features, batch, self.task.first_open)
        return {
            "supervised": supervised_ce(eased, batch.labels, tau),
            "pair": torch.lerp(neighbours, classmates, labelled / len(batch.rows)),
            "entropy": self.config.entropy_weight * mean_entropy(logits[0], tau),
        }
