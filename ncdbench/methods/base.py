"""What a method is. Only `scores` is required; see docs/extending.md."""

import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from ncdbench.models.heads import Prototypes
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Schedule


@dataclass(frozen=True)
class Context:
    """What a method's defaults may depend on."""

    preset: str
    setting: str
    trained_whole: bool  # a network that starts at random, such as the CIFAR ResNet
    data: str  # the benchmark's name
    classes: int = 0  # known and novel; a guess while the count is still to be estimated

    @property
    def quick(self) -> bool:
        return self.preset == "quick"

    @property
    def wide_batch(self) -> int:
        """Sinkhorn and pair losses need a few images of every class in a batch; with about one they collapse."""
        return min(512, max(128, 5 * self.classes))

    @property
    def paper_resnet(self) -> bool:
        return self.trained_whole and not self.quick


class KnownModel(nn.Module):
    """A tail with prototypes for the known classes: what pretraining leaves."""

    def __init__(self, encoder: nn.Module, width: int, known: int) -> None:
        super().__init__()
        self.encoder, self.head = encoder, Prototypes(width, known)


class Teacher(nn.Module):
    """A copy of the pretrained model that never trains."""

    def __init__(self, pretrained: KnownModel) -> None:
        super().__init__()
        self.encoder, self.head = copy.deepcopy(pretrained.encoder), copy.deepcopy(pretrained.head.weight)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def forward(self, inputs: Tensor) -> Tensor:
        return self.encoder(inputs)

    def logits(self, features: Tensor) -> Tensor:
        return nn.functional.normalize(features, dim=-1) @ self.head.detach().T


class Method(nn.Module):
    @dataclass(frozen=True)
    class Config:
        """Every field can be changed with --set."""

    published_setting: ClassVar[str | None] = "gcd"  # None for a method that is at home in both
    decays_vectors: ClassVar[bool] = True  # whether weight decay reaches biases and norms
    classifies_known: ClassVar[bool] = True  # whether the task-agnostic protocol applies
    fixed_teachers: ClassVar[bool] = False  # whether its Teachers' features may be kept; not inherited

    def __init__(self, config: Any, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        """`encoder` is the backbone's tail. `pretrained` is given when `pretrains` asks for it."""
        super().__init__()
        self.config, self.task = config, task
        self.encoder = pretrained.encoder if pretrained else encoder

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        """Values of `Config` and of the schedules that differ from the preset's."""
        return {}

    @classmethod
    def pretrains(cls, config: Any, setting: str) -> bool:
        """Whether it starts from training on the labelled images. A network that starts at random always does."""
        return cls.published_setting == "ncd"

    @classmethod
    def trains(cls) -> bool:
        """A method without a loss has no epochs: it does its work in `finish`."""
        return cls.loss is not Method.loss

    def start(self, data: TrainingSet) -> None:
        """Runs once before the first epoch. Like the other hooks, it must keep its results in buffers or parameters."""

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        """Runs before every epoch."""

    def rate_factor(self, schedule: Schedule, epoch: int) -> float:
        return schedule.factor(epoch)

    def extra_rows(self, generator: torch.Generator) -> Tensor:
        """Rows of the method's choosing to append to the next batch."""
        return torch.empty(0, dtype=torch.long)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """Named terms, each already weighted. Their sum is minimised."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.loss(batch)

    def finish(self, data: TrainingSet) -> None:
        """Runs once after the last epoch."""

    def scores(self, inputs: Tensor) -> Tensor:
        """(image, class) scores, known classes first, whose softmax is the confidence."""
        raise NotImplementedError

    def pile_predictions(self) -> tuple[Tensor, Tensor] | None:
        """Cluster and confidence of the unlabelled images, if `finish` assigned them together."""
        return None

    def side_scores(self, inputs: Tensor) -> dict[str, Tensor]:
        """Scores of other heads, which are recorded but never predict."""
        return {}

    def spaces(self, inputs: Tensor) -> dict[str, Tensor]:
        """The feature spaces that `inspect` draws."""
        return {"final": self.encoder(inputs)}

    def matrices(self, spaces: dict[str, Tensor], labels: Tensor) -> dict[str, Tensor]:
        """Titled matrices that `inspect` draws, from the `spaces` of all training images."""
        return {}
