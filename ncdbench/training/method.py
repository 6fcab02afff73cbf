"""What the loop needs of a method. `methods.base.Method` adds what a run needs: its config and its defaults."""

import copy
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from ncdbench.models.heads import Prototypes
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Schedule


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


class Trainable(nn.Module):
    decays_vectors: ClassVar[bool] = True  # whether weight decay reaches biases and norms
    fixed_teachers: ClassVar[bool] = False  # whether its Teachers' features may be kept; not inherited
    steps_itself: ClassVar[tuple[str, ...]] = ()  # prefixes of the parameters that `after_step` optimises

    def __init__(self, task: Task, encoder: nn.Module) -> None:
        """`encoder` is the backbone's tail, which has a rate of its own."""
        super().__init__()
        self.task, self.encoder = task, encoder

    def start(self, data: TrainingSet) -> None:
        """Runs once before the first epoch. Like the other hooks, it must keep its results in buffers or parameters."""

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        """Runs before every epoch."""

    def rate_factor(self, schedule: Schedule, epoch: int) -> float:
        return schedule.factor(epoch)

    def batch_progress(self, epoch: int, epochs: int) -> float:
        """The `progress` of this epoch's batches."""
        return epoch / epochs

    def extra_rows(self, generator: torch.Generator) -> Tensor:
        """Rows of the method's choosing to append to the next batch."""
        return torch.empty(0, dtype=torch.long)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        """Named terms, each already weighted. Their sum is minimised."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.loss(batch)

    def after_step(self) -> None:
        """Runs after every step, while the gradients are still there."""

    def finish(self, data: TrainingSet) -> None:
        """Runs once after the last epoch."""

    def scores(self, inputs: Tensor) -> Tensor:
        """(image, class) scores, known classes first, whose softmax is the confidence."""
        raise NotImplementedError

    def side_scores(self, inputs: Tensor) -> dict[str, Tensor]:
        """Scores of other heads, which are recorded but never predict."""
        return {}
