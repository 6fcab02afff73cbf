"""SelEx: ever coarser clusters supervise ever shorter slices of a wide projection (Rastegar et al. 2024).

This is the authors' corrected form of November 2026. The first leaked the classes through the order of the rows.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.clustering.capped import capped_kmeans
from ncdbench.clustering.kmeans import Clustering, cluster_means, kmeans
from ncdbench.losses.basics import unit
from ncdbench.losses.expertise import distance_supcon, self_expertise, slice_metrics
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.centres import NearestCentre
from ncdbench.methods.gcd import GENERIC
from ncdbench.methods.one_head import Started
from ncdbench.models.heads import Prototypes, dino_head
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Positive, Share, Size


class Selex(NearestCentre["Selex.Config"]):
    @dataclass(frozen=True)
    class Config(Started):
        smoothing: Share = 0.75
        temperature: Positive = 0.5
        supervised_weight: Share = 0.35
        level_every: Positive = 0.2  # the share of the run after which the next level joins
        capped: bool = True  # assumes classes of equal size
        hidden: Size = 2048
        dino_start: bool = False  # see `projector`
        projection: Size = 65536
        starts: Size = 10

    quick_rate = 0.1
    needs_novel = False
    paper_blocks = dict.fromkeys(("cub", *GENERIC), 2) | dict.fromkeys(("cars", "aircraft", "herbarium19"), 3)

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        if context.quick:
            return {"hidden": 512, "projection": 4096, "greedy_start": True}
        generic = {"epochs": 20, "smoothing": 0.5, "temperature": 0.15, "level_every": 0.5}
        by_data: dict[str, Any] = {"cub": {"temperature": 0.25}, "herbarium19": {"capped": False}}
        by_data |= dict.fromkeys(GENERIC, generic)
        sampler = {"sampler": "mostly-labelled"} if context.setting == "gcd" else {}
        return {"epochs": 50, "weight_decay": 1e-4, "dino_start": True} | sampler | by_data.get(context.data, {})

    @classmethod
    def departures(cls, config: Config, blocks: int) -> list[str]:
        return ["one trained block, where SelEx trains two or three"] if blocks == 1 else []

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.projector = dino_head(task.width, config.hidden, config.projection, dino_start=config.dino_start)
        self.groups, self.gaps = torch.empty(0), torch.empty(0)  # (level, image), made anew before every epoch

    def _clustered(self, features: Tensor, labels: Tensor, turn: int) -> Clustering:
        task, config = self.task, self.config
        options: dict[str, Any] = {
            "first_open": task.first_open,
            "capped": config.capped,
            "greedy": config.greedy_start,
        }
        return capped_kmeans(features.cpu(), labels, task.classes, seed=task.seed + turn, **options)

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        features = unit(data.features(self.encoder, view=data.views.fixed[-1 - epoch % len(data.views.fixed)]))
        finest = self._clustered(features, data.labels, epoch)
        levels, known, novel = [finest.assignment], self.task.known, self.task.novel
        while known > 1 and epoch >= round(len(levels) * self.config.level_every * epochs, 6):
            known, novel = known // 2, max(1, novel // 2)
            levels.append(kmeans(finest.centres, known + novel, starts=1, seed=self.task.seed).assignment[levels[0]])
        gaps = []
        for groups in (level.unique(return_inverse=True)[1] for level in levels):
            centres = cluster_means(features.cpu(), groups, int(groups.max()) + 1)
            gaps.append(torch.cdist(centres, centres).fill_diagonal_(torch.inf).amin(1)[groups])
        self.groups, self.gaps = (torch.stack(part).to(features.device) for part in (levels, gaps))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config, features = self.config, batch.encode(self.encoder, large_only=True)
        mlp, wide = self.projector
        assert isinstance(wide, Prototypes)
        whole, *slices = slice_metrics(wide.directions(), len(self.groups))
        points = unit(mlp(features))
        points = points / (points @ whole * points).sum(-1, keepdim=True).sqrt()  # the wide output has unit length
        supervised = distance_supcon(points[:, batch.labelled], batch.labels, metric=whole)
        for level, (groups, metric) in enumerate(zip(self.groups[:, batch.rows], slices, strict=True), 1):
            supervised = supervised + distance_supcon(points, groups, metric=metric) / 2**level
        gaps = self.gaps[:, batch.rows]
        unsupervised = self_expertise(points, features, gaps, config.smoothing, config.temperature, whole)
        weight = config.supervised_weight
        return {"expertise": (1 - weight) * unsupervised, "supcon": weight * supervised / 2}

    def finish(self, data: TrainingSet) -> None:
        features = unit(data.features(self.encoder))
        starts = (self._clustered(features, data.labels, turn) for turn in range(self.config.starts))
        self.centres = min(starts, key=lambda clustering: clustering.inertia).centres.to(features.device)
