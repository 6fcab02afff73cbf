"""NCL: neighbourhood contrastive learning with hard negatives (Zhong et al. 2021)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.losses.basics import unit
from ncdbench.losses.neighbourhood import hard_negatives, labelled_contrast, neighbour_contrast
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.one_head import HeadStart, Started
from ncdbench.methods.two_heads import TwoHeads
from ncdbench.models.heads import Memory
from ncdbench.training.data import Batch, Task
from ncdbench.training.schedule import Count, Positive, Share, Size, Weight


class Ncl(TwoHeads["Ncl.Config"]):
    @dataclass(frozen=True)
    class Config(Started):
        same_cosine: Share = 0.95
        consistency_weight: Weight = 50.0
        ramp_share: Share = 0.75
        queue: Size = 2000
        temperature: Positive = 0.05
        labelled_weight: Weight = 0.1
        unlabelled_weight: Weight = 1.0
        own_share: Share = 0.2
        neighbours_from: Count = 1  # epoch
        hard_from: Count = 3  # epoch
        hard_count: Size = 400
        hard_draws: Size = 5
        head_start: HeadStart = "random"

    quick_rate = 0.003

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return super().defaults(context) | ({"epochs": 200, "batch_size": 128} if context.paper_resnet else {})

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained, task.known)
        self.labelled, self.unlabelled = Memory(config.queue, task.width), Memory(config.queue, task.width)
        self.labels = Memory(config.queue, 1)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        features = batch.encode(self.encoder, large_only=True)
        shown, free = unit(features[:, batch.labelled]), unit(features[:, batch.unlabelled])
        terms = self.pair_terms(*self.heads(features), free[0] @ free[0].T > config.same_cosine, batch)
        terms["labelled"] = config.labelled_weight * labelled_contrast(
            shown, batch.labels, self.labelled.rows, self.labels.rows[:, 0], config.temperature
        )
        terms["neighbours"] = torch.zeros_like(terms["pair"])
        if batch.epoch >= config.neighbours_from:
            queue, hard = self.unlabelled.rows, None
            if batch.epoch >= config.hard_from and len(self.labelled.rows):
                hard = hard_negatives(
                    free[0], queue, self.labelled.rows, count=config.hard_count, draws=config.hard_draws
                )
            neighbours = max(1, config.queue // 2 // (self.task.classes - self.task.first_open))
            terms["neighbours"] = config.unlabelled_weight * neighbour_contrast(
                free,
                queue,
                hard,
                neighbours=neighbours,
                own_share=config.own_share,
                temperature=config.temperature,
            )
        self.labelled.push(shown[1])
        self.labels.push(batch.labels[:, None].float())
        self.unlabelled.push(free[1])
        return terms
