"""What RS+ and NCL share: plain linear heads for labelled and unlabelled images, trained on pairs."""

from typing import Any, Protocol, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ncdbench.losses.basics import TAU, supervised_ce
from ncdbench.losses.pairwise import pair_bce, view_mse
from ncdbench.methods.base import Context, KnownModel, Method
from ncdbench.methods.one_head import HeadStart, first_centres, head_start
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import ramp


class PairConfig(Protocol):
    @property
    def head_start(self) -> HeadStart: ...
    @property
    def consistency_weight(self) -> float: ...
    @property
    def ramp_share(self) -> float: ...


PairConfigT = TypeVar("PairConfigT", bound=PairConfig)


class TwoHeads(Method[PairConfigT]):
    """In GCD there is only one head."""

    published_setting = "ncd"
    feature_length: Tensor

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        if not context.paper_resnet:
            return head_start(context)
        pretraining = {"pretrain_rotation_epochs": 200, "pretrain_epochs": 100, "pretrain_warmup_epochs": 0}
        return pretraining | {"lr": 0.1, "weight_decay": 1e-4, "warmup_epochs": 0, "milestones": (0.85,)}

    def __init__(
        self, config: PairConfigT, task: Task, encoder: nn.Module, pretrained: KnownModel, first_outputs: int
    ) -> None:
        super().__init__(config, task, encoder, pretrained)
        ncd = task.setting == "ncd"
        self.first = nn.Linear(task.width, first_outputs if ncd else task.classes)
        self.second = nn.Linear(task.width, task.novel) if ncd else None
        self.register_buffer("feature_length", torch.ones(()))
        with torch.no_grad():
            self.first.weight[: task.known] = pretrained.head.weight

    def start(self, data: TrainingSet) -> None:
        features = data.features(self.encoder)
        self.feature_length = features.norm(dim=1).mean()
        if self.config.head_start == "kmeans":
            centres = F.normalize(first_centres(self, data))
            self.first.weight[:] = centres[: len(self.first.weight)]
            if self.second:
                self.second.weight[:] = centres[self.task.known :]

    def heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Both heads' scores. One fixed factor makes unit weights act as the pretrained prototypes did."""
        features = features / (self.feature_length * TAU)
        return self.first(features), (self.second or self.first)(features)

    def pair_terms(self, first: Tensor, second: Tensor, same: Tensor, batch: Batch) -> dict[str, Tensor]:
        consistency = view_mse(second.softmax(-1)) + (view_mse(first.softmax(-1)) if self.second else 0)
        return {
            "supervised": supervised_ce(first[0, batch.labelled], batch.labels, tau=1),
            "pair": pair_bce(second[:, batch.unlabelled].softmax(-1), same),
            "consistency": self.config.consistency_weight * ramp(batch.progress, self.config.ramp_share) * consistency,
        }

    def scores(self, inputs: Tensor) -> Tensor:
        first, second = self.heads(self.encoder(inputs))
        return torch.cat([first[:, : self.task.known], second], dim=1) if self.second else first
