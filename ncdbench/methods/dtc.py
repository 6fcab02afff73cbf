"""DTC: deep transfer clustering, with the consistency term (Han et al. 2019)."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ncdbench.clustering.kmeans import kmeans, known_first
from ncdbench.losses.pairwise import view_mse
from ncdbench.methods.base import Context, KnownModel, Method
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Schedule, Share, Size, Weight, ramp


class Dtc(Method["Dtc.Config"]):
    @dataclass(frozen=True)
    class Config:
        warmup_share: Share = 30 / 130  # of the run, with fixed targets and no consistency
        target_updates: Size = 10
        consistency_weight: Weight = 10.0

    quick_rate = 0.01
    published_setting = "ncd"
    classifies_known = False
    targets: Tensor

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        own = {"epochs": 130, "batch_size": 128, "lr": 0.1, "weight_decay": 1e-5}
        return {"sampler": "unlabelled"} | (own if context.paper_resnet else {})

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained)
        clusters = task.classes - task.first_open
        self.bottleneck = nn.Linear(task.width, min(clusters, task.width))
        self.centres = nn.Parameter(torch.zeros(clusters, self.bottleneck.out_features))
        self.register_buffer("targets", torch.empty(0, clusters))

    def log_assignment(self, features: Tensor) -> Tensor:
        points = self.bottleneck(features)
        squared = points.square().sum(-1, keepdim=True) - 2 * points @ self.centres.T + self.centres.square().sum(1)
        return (-squared.clamp(min=0).log1p()).log_softmax(-1)

    def start(self, data: TrainingSet) -> None:
        features = data.features(self.encoder)
        pile = features[data.unlabelled]
        axes = torch.linalg.eigh(pile.T.cov(correction=0).cpu())[1].T.flip(0)[: self.bottleneck.out_features]
        self.bottleneck.weight.copy_(axes)
        self.bottleneck.bias.copy_(-self.bottleneck.weight @ pile.mean(0))
        self.centres.copy_(kmeans(self.bottleneck(pile), len(self.centres), starts=20, seed=self.task.seed).centres)
        self._update_targets(features, data)

    def _update_targets(self, features: Tensor, data: TrainingSet) -> None:
        assignment = self.log_assignment(features).exp()
        sharpened = assignment.square() / assignment[data.unlabelled].sum(0)
        self.targets = sharpened / sharpened.sum(1, keepdim=True)

    def _after_warmup(self, progress: float) -> float:
        """The share of the second phase that is done; negative during the first."""
        return (progress - self.config.warmup_share) / max(1e-9, 1 - self.config.warmup_share) + 1e-9

    def rate_factor(self, schedule: Schedule, epoch: int) -> float:
        done = self._after_warmup(epoch / schedule.epochs)
        return 1.0 if done < 0 else 0.5 ** (1 + int(5 * done))

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        now, before = (
            self._after_warmup(each / epochs) * self.config.target_updates // 1 for each in (epoch, epoch - 1)
        )
        if now >= 0 and now > before:
            self._update_targets(data.features(self.encoder), data)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        log_p = self.log_assignment(batch.encode(self.encoder, large_only=True))
        done = self._after_warmup(batch.progress)
        weight = 0.0 if done < 0 else self.config.consistency_weight * ramp(done, 0.05)
        clustering = F.kl_div(log_p[0], self.targets[batch.rows], reduction="batchmean") / len(self.centres)
        return {"clustering": clustering, "consistency": weight * view_mse(log_p.exp())}

    def finish(self, data: TrainingSet) -> None:
        self.targets = self.targets[:0]
        if self.task.setting == "gcd":  # the labels only name the clusters
            labels = data.labels.to(self.centres.device)
            clusters = self.log_assignment(data.features(self.encoder)[labels >= 0]).argmax(1)
            self.centres.copy_(self.centres[known_first(clusters, labels[labels >= 0], len(self.centres))])

    def scores(self, inputs: Tensor) -> Tensor:
        return F.pad(self.log_assignment(self.encoder(inputs)), (self.task.first_open, 0), value=-torch.inf)
