"""What a stage writes down about itself: result.json, pretrain.json and estimate.json."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

FEATURES = "features"  # stands for the backbone of a run on features
OUTSIDE = "outside"  # stands for the preset of predictions that other code made
MOST_STAGES = 20  # of a continual split, each of which has its columns in a table
Setting = Literal["ncd", "gcd"]
PROTOCOL_OF = {"gcd": "gcd", "ncd": "task-aware"}  # the one that stands for each setting
HEADLINES = {"gcd": "gcd/all", "task-aware": "task-aware/acc", "continual": "continual/all"}  # by protocol


class Record(BaseModel):
    # A key that a later version adds is carried along, and still keeps its runs apart in a table.
    model_config = ConfigDict(extra="allow")

    def as_dict(self) -> dict[str, Any]:
        """As its file has it, and as the package's functions return it."""
        return self.model_dump(exclude_unset=True)


class Digests(Record):
    split: str
    weights: str | None
    images: str | None = None
    tower: str | None = None
    predictions: str | None = None  # of outside code


class RecipeSummary(Record):
    """Tables compare only runs that agree in all of it."""

    preset: str
    backbone: str
    image_size: int | None = None
    views: int | str | None = None
    store_bits: int | None = None
    precision: str | None = None
    epochs: int | None = None  # these two as they were asked for; None is the preset's
    pretrain_epochs: int | None = None

    def __str__(self) -> str:
        phrases = {
            "preset": "preset {}",
            "backbone": "{}",
            "image_size": "{} px",
            "views": "{} views",
            "tower": "with {}",
            "tower_size": "at {} px",
            "names": "the list of names {}",
            "store_bits": "stored in {} bits",
            "precision": "{}",
            "mixed_precision": "mixed precision",
            "lifted": "narrow features",
            "epochs": "{} epochs",
            "pretrain_epochs": "{} pretraining epochs",
        }
        given = [(name, value) for name, value in self if value is not None]
        parts = (phrases[name].format(value) if name in phrases else f"{name} {value}" for name, value in given)
        return ", ".join(part.removesuffix("s") if part.startswith("1 ") else part for part in parts)


class ClassCount(Record):
    """How many classes, known and novel, a run looked for, and where that number came from."""

    source: Literal["true", "given", "estimated"]
    classes: int
    estimator: str | None = None
    low: int | None = None
    high: int | None = None
    other: int | None = None  # the count at a second good grain


class SplitSummary(Record):
    base_name: str
    known: int
    novel: int = 0
    labelled_fraction: float | None = None
    imbalance: float | None = None
    corrupt: float | None = None
    stages: int | None = None
    counts: dict[str, int] = {}

    @classmethod
    def of(cls, split: Mapping[str, Any]) -> Self:
        """From a split file's content."""
        same = {key: split[key] for key in cls.model_fields if key in split}
        return cls(known=len(split["known_classes"]), novel=len(split["novel_classes"]), **same)


class StageRecord(Record):
    format: int
    run: str  # the stage's folder
    data: str
    setting: Setting
    seed: int
    config: dict[str, Any]
    digests: Digests
    seconds: FiniteFloat = Field(ge=0)
    versions: dict[str, Any] = {}
    device: str
    hardware: str = ""
    processes: int = 1


class Result(StageRecord):
    """result.json."""

    method: str
    code: str | None = None  # a digest of a plugin's method and estimator; None for the built-in ones
    variant: str = ""
    outside: bool = False  # other code made the predictions, so their backbone, recipe and time are unknown
    overrides: dict[str, Any]
    adapted: bool = False  # run outside the setting that it was published in
    recipe: RecipeSummary
    paper_recipe: bool = False
    k: ClassCount
    split: SplitSummary
    validation: bool = False
    skipped_images: list[Any] = []
    approximations: list[str] = []
    command: str
    stage_seconds: dict[str, float] = {}
    metrics: dict[str, FiniteFloat]
    citation: dict[str, Any] | None = None  # a plugin's; those of the built-in methods are in `citations`
    sees_class_names: bool = False  # the method was told the novel classes' names
    trained_with_text: bool = False  # the backbone was; older results leave that to its name
    names: list[str] | None = None  # of the clusters, on a user's data
    listed_names: list[str] = []  # those of --names that the run was given
    fitted_classes: int | None = None  # the method's count, where the listed names have changed it
    sampled: int | None = None  # images that it trained on, of a pile too large to store
    sizes: list[int] = []  # unlabelled images in each cluster
    flags: dict[str, int] = {}  # images with each flag of predictions.csv
    calibrated: bool = False  # whether `confidence` was calibrated on labelled images
    chosen_rate: float | None = None  # of the backbone's pretraining, where the config says `auto`
    tower_weight: float | None = None  # the second tower's share in the joined features, from 0 to 1
    calibration: list[list[float]] | None = None  # raw confidences, and what they become
    interval: dict[str, Any] | None = None  # of a validation score
    test_images: str | None = None  # a digest of those that were scored

    @property
    def protocol(self) -> str:
        """The one that stands for the run."""
        return "continual" if "continual/all" in self.metrics else PROTOCOL_OF[self.setting]


class PretrainRecord(StageRecord):
    """pretrain.json."""

    loss: float | None
    chosen_rate: float | None = None  # of the backbone, where it was `auto`
    rate_scores: dict[str, float] = {}  # of each rate that was tried, on held-out classes


class EstimateRecord(StageRecord):
    """estimate.json."""

    classes: int
    novel: int
    low: int | None
    high: int | None
    other: int | None = None
    estimator: str
    features: str
    min_k: int
    max_k: int


class Origin(Record):
    """config.json: where a run's inputs lay. It is kept apart from the result, which people share."""

    config: dict[str, Any] = {}
    data: str | None  # None for data in a program's memory
    root: str
    backbone: str
    tower: str | None = None  # the second tower's name or folder
    labels: str | None = None
    architecture: str | None = None
    width: int | None = None  # of a feature
    lift: list[float] | None = None  # see `clustering.directions`
