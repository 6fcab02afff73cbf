"""ComEx: UNO with a second pair of experts, each over all classes (Yang et al. 2022)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.losses.basics import unit
from ncdbench.losses.swapped import joint_targets, sinkhorn, swapped_prediction
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.uno import Uno
from ncdbench.models.heads import ClusterHeads, Memory, Prototypes, with_known
from ncdbench.models.views import LARGE_VIEWS
from ncdbench.training.data import Batch, Task
from ncdbench.training.schedule import Size, Weight


class Comex(Uno):
    @dataclass(frozen=True)
    class Config(Uno.Config):
        queue: Size = 500
        regularisation: Weight = 1.0

    config: Config
    quick_rate = 0.01

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        if context.quick and not context.trained_whole:
            return super().defaults(context) | {"mlp_start": "kmeans"}  # it has those heads in GCD too
        own = {"epochs": 200, "batch_size": 256, "lr": 0.2, "small_views": 0, "overcluster": 3}
        return super().defaults(context) | (own if context.paper_resnet else {})

    def has_mlp_heads(self) -> bool:
        return True

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.labelled_expert = Prototypes(task.width, task.classes)
        self.labelled_expert.set(pretrained.head.weight)
        self.experts, self.queues = nn.ModuleList(), nn.ModuleList()
        for heads in self._families():
            _, clusters, projection = heads.prototypes.weight.shape
            outputs = task.known + clusters
            self.experts.append(ClusterHeads(task.width, outputs, config.heads, config.hidden))
            self.queues.append(Memory(config.queue, config.heads * (projection + outputs - task.first_open)))

    def start_mlp_heads(self, features: Tensor, clusters: Tensor) -> None:
        super().start_mlp_heads(features, clusters)
        assert isinstance(expert := self.experts[0], ClusterHeads)
        expert.start_from(features, clusters)

    def _families(self) -> list[ClusterHeads]:
        return [self.novel, self.over] if self.over else [self.novel]

    @torch.no_grad()
    def _with_neighbours(self, targets: Tensor, keys: Tensor, queue: Memory) -> Tensor:
        """Averages each (view, head, image) target with those of similar queued images, and sharpens it."""
        past = queue.rows.unflatten(1, (self.config.heads, -1)).transpose(0, 1)
        full = len(queue.rows) == queue.size
        queue.push(torch.cat([keys, targets], dim=-1).permute(0, 2, 1, 3).flatten(2).flatten(0, 1))
        if not full:
            return targets
        past_keys, past_targets = past.split([keys.shape[-1], targets.shape[-1]], dim=-1)
        mixed = ((targets + (keys @ past_keys.mT / self.config.tau).softmax(-1) @ past_targets) / 2).square()
        return mixed / mixed.sum(-1, keepdim=True)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config, known, first = self.config, self.task.known, self.task.first_open
        features = batch.encode(self.encoder)
        known_logits, of_labelled = self.head(features), self.labelled_expert(features[:, batch.labelled])
        large = slice(LARGE_VIEWS), slice(None), batch.unlabelled
        swapped, by_experts, strays = [], [], [of_labelled[..., known:]]
        for family, (heads, expert) in enumerate(zip(self._families(), self.experts, strict=True)):
            queue = self.queues[family]
            assert isinstance(expert, ClusterHeads) and isinstance(queue, Memory)
            projections = heads.project(features), expert.project(features)
            logits = with_known(known_logits, heads.prototypes(projections[0]))
            expert_logits = expert.prototypes(projections[1])
            pair = [
                sinkhorn(each[large][..., first:], config.sinkhorn_epsilon, config.sinkhorn_iterations)
                for each in (logits, expert_logits)
            ]
            keys = unit(unit(projections[0]) + unit(projections[1]))[large]
            assignments = self._with_neighbours((pair[0] + pair[1]) / 2, keys, queue)
            targets = joint_targets(batch.labels, assignments, logits.shape[-1])
            swapped.append(swapped_prediction(logits, targets, config.tau))
            # Each expert answers for its own part of the batch.
            parts = [
                (of_labelled[:, None], batch.labelled),
                (expert_logits[:, :, batch.unlabelled], batch.unlabelled),
            ]
            for answer, rows in parts:
                own = targets[:, : answer.shape[1], rows, : answer.shape[-1]]
                by_experts.append(
                    swapped_prediction(answer, own, config.tau).mean() * answer.shape[2] / len(batch.rows)
                )
            strays.append(expert_logits[:, :, batch.unlabelled, :first])
        self.head_losses += swapped[0].detach()
        return {
            "swapped": torch.stack(swapped).mean(),
            "experts": torch.stack(by_experts).sum() / len(swapped),
            "regularisation": config.regularisation * torch.stack([stray.norm() for stray in strays]).mean(),
        }

    def _each_head(self, inputs: Tensor) -> Tensor:
        features = self.encoder(inputs)[None]
        return (self.logits(features) + self.labelled_expert(features) + self.experts[0](features))[0] / self.config.tau
