"""IIC: UNO with inter-class and intra-class constraints (Li et al. 2023)."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ncdbench.losses.constraints import inter_class, intra_class
from ncdbench.methods.base import Context
from ncdbench.methods.uno import Uno
from ncdbench.training.data import Batch
from ncdbench.training.schedule import Weight


class Iic(Uno):
    @dataclass(frozen=True)
    class Config(Uno.Config):
        inter_weight: Weight = 0.05
        intra_weight: Weight = 0.01

    config: Config
    quick_rate = 0.01

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        lighter = context.data == "cifar100-80" and not context.quick
        return super().defaults(context) | ({"inter_weight": 0.02} if lighter else {})

    def added_terms(self, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        config, known = self.config, self.task.known
        labelled, unlabelled = logits[:, :, batch.labelled], logits[:, :, batch.unlabelled]
        intra = intra_class(labelled[..., :known], config.tau) + intra_class(unlabelled[..., known:], config.tau)
        return {
            "inter": config.inter_weight * inter_class(labelled, unlabelled, config.tau),
            "intra": config.intra_weight * intra,
        }
