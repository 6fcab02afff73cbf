"""UNO: a unified objective for novel class discovery (Fini et al. 2021). In GCD it is UNO+."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.losses.swapped import uno_loss
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.one_head import HeadStart, OneHead, Started, features_and_clusters, head_start
from ncdbench.models.heads import ClusterHeads, with_known
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Count, Positive, Size


class Uno(OneHead["Uno.Config"]):
    @dataclass(frozen=True)
    class Config(Started):
        heads: Size = 2
        overcluster: Count = 0  # clusters for each novel class in the over-clustering heads; 0 for none
        hidden: Size = 2048
        tau: Positive = 0.1
        sinkhorn_epsilon: Positive = 0.05
        sinkhorn_iterations: Count = 3  # 0 leaves the clusters free to differ in size
        head_start: HeadStart = "random"  # of the single head in GCD
        mlp_start: HeadStart = "random"  # of the MLP heads; those that over-cluster always start at random

    quick_rate = 0.01
    published_setting = "ncd"
    head_losses: Tensor

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        if context.paper_resnet and context.setting == "ncd":
            factor = {"cifar10": 10, "cifar100-80": 5}.get(context.data, 3)
            return {"heads": 4, "overcluster": factor, "small_views": 2}
        if not context.quick:
            return head_start(context)
        if context.setting == "gcd":
            return head_start(context) | {"hidden": 512}
        start = {"greedy_start": False} if context.trained_whole else {"mlp_start": "kmeans"}
        return head_start(context) | {"hidden": 512} | start

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.mlp_heads = self.has_mlp_heads()
        self.head.set(pretrained.head.weight)
        self.over: ClusterHeads | None = None
        if self.mlp_heads:
            self.novel = ClusterHeads(task.width, task.novel, config.heads, config.hidden)
            if config.overcluster:
                self.over = ClusterHeads(task.width, config.overcluster * task.novel, config.heads, config.hidden)
        self.register_buffer("head_losses", torch.zeros(config.heads if self.mlp_heads else 1))

    def has_mlp_heads(self) -> bool:
        return self.task.setting == "ncd"

    def head_outputs(self) -> int:
        return self.task.known if self.has_mlp_heads() else self.task.classes

    def start(self, data: TrainingSet) -> None:
        super().start(data)
        if self.mlp_heads and self.config.mlp_start == "kmeans":
            features, found = features_and_clusters(self, data)
            self.start_mlp_heads(features, found.assignment)

    def start_mlp_heads(self, features: Tensor, clusters: Tensor) -> None:
        self.novel.start_from(features, clusters - self.task.known)

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        self.head_losses.zero_()

    def logits(self, features: Tensor) -> Tensor:
        """(view, head, image, class), known classes first."""
        if self.mlp_heads:
            return with_known(self.head(features), self.novel(features))
        return self.head(features)[:, None]

    def swapped(self, logits: Tensor, batch: Batch) -> Tensor:
        config = self.config
        return uno_loss(
            logits,
            batch.labels,
            self.task.first_open,
            tau=config.tau,
            epsilon=config.sinkhorn_epsilon,
            iterations=config.sinkhorn_iterations,
        )

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        features = batch.encode(self.encoder)
        logits = self.logits(features)
        return self.swapped_terms(features, logits, batch) | self.added_terms(logits, batch)

    def swapped_terms(self, features: Tensor, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        each_head = self.swapped(logits, batch)
        self.head_losses += each_head.detach()
        terms = {"swapped": each_head.mean()}
        if self.over:
            over = self.swapped(with_known(self.head(features), self.over(features)), batch)
            terms = {"swapped": terms["swapped"] / 2, "overclustering": over.mean() / 2}
        return terms

    def added_terms(self, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        """What the methods built on UNO add to its loss."""
        return {}

    def _each_head(self, inputs: Tensor) -> Tensor:
        return self.logits(self.encoder(inputs)[None])[0] / self.config.tau

    def scores(self, inputs: Tensor) -> Tensor:
        """From the head with the lowest training loss in the last epoch."""
        return self._each_head(inputs)[self.head_losses.argmin()]

    def side_scores(self, inputs: Tensor) -> dict[str, Tensor]:
        return {f"head-{head}": scores for head, scores in enumerate(self._each_head(inputs))} if self.mlp_heads else {}
