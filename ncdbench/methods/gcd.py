"""GCD: contrastive learning, then semi-supervised k-means (Vaze et al. 2022)."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from ncdbench.losses.contrastive import info_nce, supcon
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.semi_kmeans import SemiKMeans
from ncdbench.models.heads import projector
from ncdbench.training.data import Batch, Task
from ncdbench.training.schedule import Positive, Share, Size

GENERIC = ("cifar10", "cifar100-80", "cifar100-50", "imagenet100")  # many papers set them apart from fine-grained data


@dataclass(frozen=True)
class ContrastiveLoss:
    supervised_weight: Share = 0.35
    nce_temperature: Positive = 1.0
    supcon_temperature: Positive = 0.07
    hidden: Size = 2048
    dino_start: bool = False  # see `projector`

    def new_projector(self, width: int) -> nn.Module:
        return projector(width, self.hidden, dino_start=self.dino_start)

    def contrastive_terms(self, projections: Tensor, batch: Batch) -> dict[str, Tensor]:
        weight = self.supervised_weight
        return {
            "nce": (1 - weight) * info_nce(projections, self.nce_temperature),
            "supcon": weight * supcon(projections[:, batch.labelled], batch.labels, self.supcon_temperature),
        }


def contrastive_defaults(context: Context) -> dict[str, Any]:
    return {"hidden": 512} if context.quick else {"epochs": 200, "dino_start": True}


class Gcd(SemiKMeans):
    @dataclass(frozen=True)
    class Config(SemiKMeans.Config, ContrastiveLoss):
        pass

    config: Config
    quick_rate = 0.1

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return super().defaults(context) | contrastive_defaults(context)

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.projector = config.new_projector(task.width)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        return self.config.contrastive_terms(self.projector(batch.encode(self.encoder, large_only=True)), batch)
