"""The keys of result.json, pretrain.json and estimate.json. A key added after format 1 came out is `NotRequired`."""

from typing import Any, Literal, NotRequired, TypedDict

from ncdbench.records.citations import Citation

Setting = Literal["ncd", "gcd"]


class Provenance(TypedDict):
    versions: dict[str, str]
    device: str
    hardware: str
    processes: int


class Digests(TypedDict):
    split: str
    weights: str | None
    images: NotRequired[str | None]


class ClassCount(TypedDict):
    """How many classes, known and novel, a run looked for, and where that number came from."""

    source: Literal["true", "given", "estimated"]
    classes: int
    estimator: str | None
    low: int | None
    high: int | None


class SplitSummary(TypedDict):
    base_name: str
    known: int
    novel: int
    labelled_fraction: float | None
    imbalance: float | None
    counts: dict[str, int]


class Stage(Provenance):
    format: int
    run: str  # the stage's folder
    data: str
    setting: Setting
    seed: int
    config: dict[str, Any]
    digests: Digests
    seconds: float


class Result(Stage):
    """result.json."""

    method: str
    variant: str
    overrides: dict[str, Any]
    adapted: bool  # run outside the setting that it was published in
    recipe: dict[str, Any]  # tables compare only runs that agree in all of it
    paper_recipe: bool
    k: ClassCount
    split: SplitSummary
    validation: bool
    skipped_images: list[str]
    approximations: list[str]
    command: str
    stage_seconds: dict[str, float]
    metrics: dict[str, float]
    citation: NotRequired[Citation | None]  # a plugin's; those of the built-in methods are in `citations`
    sees_class_names: NotRequired[bool]  # the method was told the novel classes' names
    names: NotRequired[list[str]]  # of the clusters, on a user's data
    sampled: NotRequired[int]  # images that it trained on, of a pile too large to store
    sizes: NotRequired[list[int]]  # unlabelled images in each cluster
    flags: NotRequired[dict[str, int]]  # images with each flag of predictions.csv
    calibrated: NotRequired[bool]  # whether `confidence` was calibrated on labelled images
    calibration: NotRequired[list[list[float]]]  # raw confidences, and what they become
    interval: NotRequired[dict[str, Any]]  # of a validation score


class PretrainRecord(Stage):
    """pretrain.json."""

    loss: float | None


class EstimateRecord(Stage):
    """estimate.json."""

    classes: int
    novel: int
    low: int | None
    high: int | None
    estimator: str
    features: str
    min_k: int
    max_k: int
