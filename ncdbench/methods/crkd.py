"""CrKD: UNO with class-relation distillation from the pretrained model (Gu et al. 2023).

In GCD it is the AKT paper's crNCD*, where that paper's base loss replaces UNO's.
"""

from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn

from ncdbench.losses.distillation import relation_distillation
from ncdbench.methods.base import Context, KnownModel, Teacher
from ncdbench.methods.base_loss import BaseLoss, Images, akt_images
from ncdbench.methods.one_head import SimGcdHead
from ncdbench.methods.uno import Uno
from ncdbench.models.views import LARGE_VIEWS
from ncdbench.records.variants import VARIANTS
from ncdbench.training.data import Batch, Task
from ncdbench.training.schedule import Positive, Weight


class Crkd(Uno):
    @dataclass(frozen=True)
    class Config(Uno.Config, SimGcdHead):
        distill_weight: Weight = 0.1
        temperature: Positive = 4.0
        gcd_loss: Literal["base", "ot"] = "base"
        unsupervised_on: Images = "unlabelled"

    config: Config
    quick_rate = 0.01
    variants = VARIANTS["crkd"]
    fixed_teachers = True

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return super().defaults(context) | {
            "overcluster": 0,  # also on the ResNet, where UNO has such heads
            "weight_norm": context.setting == "gcd" and not context.quick,
            "unsupervised_on": akt_images(context),
        }

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.teacher = Teacher(pretrained)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        if self.task.setting == "ncd" or self.config.gcd_loss == "ot":
            return super().loss(batch)
        features = batch.encode(self.encoder, large_only=True)
        logits = self.head(features)
        base = BaseLoss(tau=self.config.tau, unsupervised_on=self.config.unsupervised_on)
        return base.terms(logits, features, batch, self.task) | self.added_terms(logits[:, None], batch)

    def added_terms(self, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        teacher = self.teacher.logits(batch.encode(self.teacher, large_only=True)[:, None, batch.unlabelled])
        student = logits[:LARGE_VIEWS, :, batch.unlabelled]
        distill = relation_distillation(student, teacher, temperature=config.temperature, tau=config.tau)
        return {"relation": config.distill_weight * distill}
