"""DCCL: GCD's losses with contrast between concepts that Infomap finds anew each epoch (Pu et al. 2023)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.clustering.neighbours import nearest_neighbours
from ncdbench.errors import UserError
from ncdbench.losses.basics import supervised_ce, unit
from ncdbench.methods.base import KnownModel
from ncdbench.methods.gcd import Gcd
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Positive, Share, Size, Weight


def _infomap() -> Any:
    """Under the GPL, so it is installed only on request."""
    try:
        from infomap import Infomap
    except ImportError as error:
        raise UserError("dccl needs Infomap, which is under the GPL: pip install 'ncdbench[dccl]'") from error
    return Infomap


def find_concepts(
    features: Tensor, labels: Tensor, *, neighbours: int, least_cosine: float, smallest: int, seed: int
) -> Tensor:
    """Each image's concept, or -1 where it falls in one of fewer than `smallest` images."""
    cosines, others = (part.cpu() for part in nearest_neighbours(features, features, neighbours + 1))
    rows = torch.arange(len(labels))[:, None].expand_as(others)
    linked = (cosines >= least_cosine) & (others != rows)
    # Only labels that both images show may strengthen a link.
    classmates = (labels[rows] >= 0) & (labels[rows] == labels[others])
    weights = torch.where(classmates, (cosines * linked).amax(1, keepdim=True), cosines)
    concepts = torch.full_like(labels, -1)
    if not linked.any():
        return concepts
    network = _infomap()(two_level=True, directed=True, silent=True, seed=seed + 1)
    network.add_links(list(zip(rows[linked].tolist(), others[linked].tolist(), weights[linked].tolist(), strict=True)))
    modules = network.run().modules()
    concepts[list(modules)] = torch.tensor(list(modules.values()))
    kept = (concepts >= 0) & ((concepts + 1).bincount()[concepts + 1] >= smallest)
    return torch.full_like(labels, -1).masked_scatter(kept, concepts[kept].unique(return_inverse=True)[1])


class Dccl(Gcd):
    @dataclass(frozen=True)
    class Config(Gcd.Config):
        neighbours: Size = 15
        least_cosine: Share = 0.6
        smallest_concept: Size = 5
        concepts_per_batch: Size = 8
        images_per_concept: Size = 16
        concept_temperature: Positive = 0.05
        concept_weight: Weight = 0.4
        ramp_share: Share = 0.5
        momentum: Share = 0.1

    config: Config
    quick_rate = 0.1

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        # Made anew before every epoch, so none of this needs saving.
        self.concepts, self.memory = torch.empty(0), torch.empty(0)
        self.members: list[Tensor] = []

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        config, features = self.config, data.unit_features(self.encoder)[0]
        concepts = find_concepts(
            features,
            data.labels,
            neighbours=config.neighbours,
            least_cosine=config.least_cosine,
            smallest=config.smallest_concept,
            seed=self.task.seed % 2**30,
        )
        self.members = list(concepts.argsort(stable=True).split((concepts + 1).bincount().tolist())[1:])
        self.concepts = concepts.to(features.device)
        kept = self.concepts >= 0
        self.memory = unit(cluster_means(features[kept], self.concepts[kept], len(self.members)))

    def extra_rows(self, generator: torch.Generator) -> Tensor:
        rows, count = [super().extra_rows(generator)], self.config.images_per_concept
        for concept in torch.randperm(len(self.members), generator=generator)[: self.config.concepts_per_batch]:
            members = self.members[concept]
            rows.append(
                members[torch.multinomial(torch.ones(len(members)), count, len(members) < count, generator=generator)]
            )
        return torch.cat(rows)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        ordinary = len(batch.rows) - min(len(self.members), config.concepts_per_batch) * config.images_per_concept
        features = batch.encode(self.encoder, large_only=True)
        terms = config.contrastive_terms(self.projector(features[:, :ordinary]), batch)
        points, concepts = unit(features[0, ordinary:]), self.concepts[batch.rows[ordinary:]]
        rise = min(1.0, batch.progress / config.ramp_share) if config.ramp_share else 1.0
        weight = config.concept_weight * (0.1 + 0.9 * rise)
        terms["concepts"] = weight * supervised_ce(points @ self.memory.T, concepts, config.concept_temperature)
        # Rows come concept by concept, so each turn moves every concept by one of its images.
        memory, moved = self.memory.clone(), concepts[:: config.images_per_concept]
        for turn in range(config.images_per_concept):
            memory[moved] = unit(
                torch.lerp(points[turn :: config.images_per_concept].detach(), memory[moved], config.momentum)
            )
        self.memory = memory
        return terms
