"""The head with one prototype for each class, and how it starts."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from torch import Tensor, nn

from ncdbench.clustering.kmeans import Clustering, greedy_trials, semi_supervised_kmeans
from ncdbench.losses.basics import unit
from ncdbench.methods.base import Context, KnownModel, Method
from ncdbench.models.heads import Prototypes
from ncdbench.training.data import Task, TrainingSet

HeadStart = Literal["random", "kmeans"]


@dataclass(frozen=True)
class Started:
    greedy_start: bool = False  # k-means++ keeps the best of several draws, as in the `kmeans` method


@dataclass(frozen=True)
class SimGcdHead(Started):
    weight_norm: bool = False  # see `Prototypes`


class HeadConfig(Protocol):
    @property
    def head_start(self) -> HeadStart: ...
    @property
    def tau(self) -> float: ...


HeadConfigT = TypeVar("HeadConfigT", bound=HeadConfig)


def head_start(context: Context) -> dict[str, Any]:
    """The papers start at random, which a short schedule does not recover from."""
    return {"head_start": "kmeans" if context.quick else "random", "greedy_start": context.quick}


def first_clustering(
    features: Tensor, labels: Tensor, task: Task, starts: int = 10, greedy: bool = False
) -> Clustering:
    trials = greedy_trials(task.classes) if greedy else 1
    return semi_supervised_kmeans(
        features, labels, task.classes, first_open=task.first_open, starts=starts, seed=task.seed, trials=trials
    )


def features_and_clusters(method: Method[Any], data: TrainingSet) -> tuple[Tensor, Clustering]:
    """The method's features as they are now, and the clustering of their directions that it starts from."""
    features = data.features(method.encoder)
    greedy = isinstance(method.config, Started) and method.config.greedy_start
    return features, first_clustering(unit(features), data.labels.to(features.device), method.task, greedy=greedy)


def first_centres(method: Method[Any], data: TrainingSet) -> Tensor:
    return features_and_clusters(method, data)[1].centres


class OneHead(Method[HeadConfigT]):
    """The base of methods that predict with one prototype for each class."""

    needs_novel = False

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return head_start(context)

    def __init__(self, config: HeadConfigT, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self.head = self.new_head(self.head_outputs())

    def new_head(self, outputs: int) -> Prototypes:
        weight_norm = isinstance(self.config, SimGcdHead) and self.config.weight_norm
        return Prototypes(self.task.width, outputs, weight_norm=weight_norm)

    def head_outputs(self) -> int:
        """A method with other heads for the novel classes has fewer, and no start from k-means."""
        return self.task.classes

    def start(self, data: TrainingSet) -> None:
        if self.config.head_start == "kmeans" and self.head_outputs() == self.task.classes:
            self.head.set(first_centres(self, data))

    def scores(self, inputs: Tensor) -> Tensor:
        return self.head(self.encoder(inputs)) / self.config.tau
