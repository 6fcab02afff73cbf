"""The relations paper's method: UNO with class-level and instance-level relations (Zhou and Chen)."""

from dataclasses import dataclass

from torch import Tensor

from ncdbench.losses.relations import Reading, Side, class_cycle, class_transitions, instance_consistency
from ncdbench.methods.uno import Uno
from ncdbench.models.views import LARGE_VIEWS
from ncdbench.records.variants import VARIANTS
from ncdbench.training.data import Batch
from ncdbench.training.schedule import Weight


class OursClass(Uno):
    @dataclass(frozen=True)
    class Config(Uno.Config):
        class_loss: bool = True
        instance_loss: bool = True
        alpha: Weight = 1.0
        beta: Weight = 0.1
        reading: Reading = "probabilities"
        instance_over_tau: bool = False  # divides the instance term's products by tau, which the paper does not

    config: Config
    quick_rate = 0.01
    variants = VARIANTS["ours-class"]

    def _side(self, logits: Tensor) -> Side:
        return logits[..., : self.task.known], logits[..., self.task.known :]

    def added_terms(self, logits: Tensor, batch: Batch) -> dict[str, Tensor]:
        config, terms = self.config, {}
        sides = [self._side(logits[:LARGE_VIEWS, :, rows]) for rows in (batch.labelled, batch.unlabelled)]
        if config.class_loss:
            terms["class"] = -config.alpha * class_cycle(sides[0], sides[1], config.reading, config.tau)
        if config.instance_loss:
            tau = config.tau if config.instance_over_tau else 1.0
            terms["instance"] = config.beta * instance_consistency(sides[0], sides[1], tau)
        return terms

    def matrices(self, spaces: dict[str, Tensor], labels: Tensor) -> dict[str, Tensor]:
        logits = self.logits(spaces["final"][None])[0, self.head_losses.argmin()]
        labelled, unlabelled = self._side(logits[labels >= 0]), self._side(logits[labels < 0])
        known, novel = class_transitions(labelled, unlabelled, self.config.reading, self.config.tau)
        return {
            "Class transitions: known to novel to known": known,
            "Class transitions: novel to known to novel": novel,
        }
