"""The head with one prototype for each class, and how it starts."""

from typing import Any, Literal

from torch import Tensor, nn

from ncdbench.clustering.kmeans import Clustering, semi_supervised_kmeans
from ncdbench.methods.base import Context, KnownModel, Method
from ncdbench.models.heads import Prototypes
from ncdbench.training.data import Task, TrainingSet

HeadStart = Literal["random", "kmeans"]


def head_start(context: Context) -> dict[str, Any]:
    """The papers start at random, which a short schedule does not recover from."""
    return {"head_start": "kmeans" if context.quick else "random"}


def first_clustering(features: Tensor, labels: Tensor, task: Task, starts: int = 10) -> Clustering:
    return semi_supervised_kmeans(
        features, labels, task.classes, first_open=task.first_open, starts=starts, seed=task.seed
    )


class OneHead(Method):
    """The base of methods that predict with one prototype for each class. Its config has `head_start` and `tau`."""

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return head_start(context)

    def __init__(self, config: Any, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.head = Prototypes(task.width, task.classes)

    def start(self, data: TrainingSet) -> None:
        if self.config.head_start == "kmeans":
            self.head.set(first_clustering(*data.unit_features(self.encoder), self.task).centres)

    def scores(self, inputs: Tensor) -> Tensor:
        return self.head(self.encoder(inputs)) / self.config.tau
