"""What a method is. Only `scores` is required; see docs/extending.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from torch import Tensor, nn

from ncdbench.records.citations import Citation
from ncdbench.training.data import Task, TrainingSet
from ncdbench.training.method import KnownModel, Teacher, Trainable

__all__ = ["Context", "KnownModel", "Method", "Teacher"]

ConfigT = TypeVar("ConfigT")


@dataclass(frozen=True)
class Context:
    """What a method's defaults may depend on."""

    preset: str
    setting: str
    trained_whole: bool  # a network that starts at random, such as the CIFAR ResNet
    data: str  # the benchmark's name
    classes: int = 0  # known and novel; a guess while the count is still to be estimated
    single_view: bool = False  # each image is one fixed feature
    labelled: bool = True  # some class is known
    true_count: bool = True  # a benchmark, with its own number of classes

    @property
    def can_pretrain(self) -> bool:
        return self.labelled and not self.single_view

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


class Method(Trainable, Generic[ConfigT]):
    @dataclass(frozen=True)
    class Config:
        """Every field can be changed with --set."""

    published_setting: ClassVar[str | None] = "gcd"  # None for a method that is at home in both
    classifies_known: ClassVar[bool] = True  # whether the task-agnostic protocol applies
    quick_rate: ClassVar[float | None] = None  # the heads' rate in preset quick, in the published setting
    variants: ClassVar[Mapping[str, dict[str, Any]]] = {}  # named --set values, for sweeps and tables
    citation: ClassVar[Citation | None] = None  # a plugin's paper, for tables
    averages_views: ClassVar[bool] = False  # whether it predicts from all fixed views, not the centre alone
    needs_labels: ClassVar[bool] = True  # whether it refuses a pile with no known class
    needs_novel: ClassVar[bool] = True  # whether it cannot run with the known classes alone
    sees_class_names: ClassVar[bool] = False  # whether `read_names` is called, which takes it out of every ranking
    reads_words: ClassVar[bool] = False  # whether `read_words` is called, for which the run gets a second tower
    paper_blocks: ClassVar[Mapping[str, int]] = {}  # by data set, where its paper trains more than the last block

    def __init__(self, config: ConfigT, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        """`encoder` is the backbone's tail. `pretrained` is given when `pretrains` asks for it."""
        super().__init__(task, pretrained.encoder if pretrained else encoder)
        self.config = config

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        """Values of `Config` and of the schedules that differ from the preset's, and from those of its base classes."""
        return {}

    @classmethod
    def pretrains(cls, config: ConfigT, setting: str) -> bool:
        """Whether it starts from training on the labelled images. A network that starts at random always does."""
        return cls.published_setting == "ncd"

    @classmethod
    def trains(cls) -> bool:
        """A method without a loss has no epochs: it does its work in `finish`."""
        return cls.loss is not Method.loss

    @classmethod
    def trains_with(cls, config: ConfigT) -> bool:
        """For a method whose config can switch its training off."""
        return cls.trains()

    @classmethod
    def screens(cls, config: ConfigT) -> bool:
        """Whether it works without a user's flagged photos, and on a sample of a huge pile. It then needs `place`."""
        return False

    @classmethod
    def departures(cls, config: ConfigT, blocks: int) -> list[str]:
        """How a run with this many trained blocks differs from the method's paper. Tables mark it as adapted."""
        return []

    def read_names(self, known: list[str], novel: list[str]) -> None:
        """The classes' names, the novel ones in alphabetical order, before any training."""

    def read_words(self, nouns: Tensor, known: Tensor) -> None:
        """The second tower's unit vectors of common nouns and of the known classes' names, before any training."""

    def features(self, data: TrainingSet, encoder: nn.Module | None = None) -> Tensor:
        """Each image's unit feature, as `place` takes it. `encoder` stands in for the method's own."""
        return data.unit_features(self.encoder if encoder is None else encoder)[0]

    def place(self, features: Tensor, first_open: int = 0) -> tuple[Tensor, Tensor]:
        """Cluster and confidence from `features`, for a method that `screens` or `averages_views`."""
        raise NotImplementedError

    def pile_predictions(self) -> tuple[Tensor, Tensor] | None:
        """Cluster and confidence of the unlabelled images, if `finish` assigned them together."""
        return None

    def spaces(self, inputs: Tensor) -> dict[str, Tensor]:
        """The feature spaces that `inspect` draws."""
        return {"final": self.encoder(inputs)}

    def matrices(self, spaces: dict[str, Tensor], labels: Tensor) -> dict[str, Tensor]:
        """Titled matrices that `inspect` draws, from the `spaces` of all training images."""
        return {}
