"""RS+: pairs from ranking statistics, with incremental learning (AutoNovel, Han et al. 2020)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.losses.basics import supervised_ce
from ncdbench.losses.pairwise import same_top_channels
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.one_head import HeadStart, Started
from ncdbench.methods.two_heads import TwoHeads
from ncdbench.training.data import Batch, Task
from ncdbench.training.schedule import Share, Size, Weight, ramp


class RsPlus(TwoHeads["RsPlus.Config"]):
    @dataclass(frozen=True)
    class Config(Started):
        top_channels: Size = 5
        consistency_weight: Weight = 25.0
        incremental_weight: Weight = 0.05
        ramp_share: Share = 0.75
        head_start: HeadStart = "random"

    quick_rate = 0.003

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return super().defaults(context) | ({"epochs": 400, "batch_size": 256} if context.paper_resnet else {})

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained, task.classes)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config, rows = self.config, batch.unlabelled
        features = batch.encode(self.encoder, large_only=True)
        first, second = self.heads(features)
        same = same_top_channels(features[0, rows].detach(), min(config.top_channels, self.task.width))
        terms = self.pair_terms(first, second, same, batch)
        if self.second:
            weight = config.incremental_weight * ramp(batch.progress, config.ramp_share)
            terms["incremental"] = weight * supervised_ce(
                first[0, rows], self.task.known + second[0, rows].argmax(1), tau=1
            )
        return terms

    def scores(self, inputs: Tensor) -> Tensor:
        """The grown first head decides between known and novel; the second says which novel class."""
        first, second = self.heads(self.encoder(inputs))
        if not self.second:
            return first
        known = self.task.known
        novel = second - second.amax(1, keepdim=True) + first[:, known:].amax(1, keepdim=True)
        return torch.cat([first[:, :known], novel], dim=1)
