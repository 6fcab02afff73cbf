"""`Workspace` and the functions that took one, for programs written against release 6f92890.

Nothing in the package uses them. New code takes a `Source`, a `Recipe` and an `Identity`; see docs/architecture.md.
"""

from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

from ncdbench.config.identity import Identity
from ncdbench.config.options import Data, RunOptions
from ncdbench.config.recipe import Recipe, backbone_of
from ncdbench.config.resolve import BackboneSettings, Pretraining, build
from ncdbench.data.registry import BENCHMARKS
from ncdbench.evaluation.scoring import Scorer
from ncdbench.inputs.dataset import Readable as Readable
from ncdbench.inputs.dataset import readable as readable
from ncdbench.inputs.dataset import settle_unreadable as settle_unreadable
from ncdbench.inputs.images import ImageSource
from ncdbench.inputs.source import Source
from ncdbench.methods.base import KnownModel
from ncdbench.pipeline.estimate import Search, estimating_stage, search_of
from ncdbench.pipeline.opening import open_source
from ncdbench.pipeline.pretrain import known_model, pretraining_stage
from ncdbench.pipeline.record import whereabouts
from ncdbench.pipeline.run import CheckedRun
from ncdbench.pipeline.task import task_of, training_set
from ncdbench.records import EstimateRecord, PretrainRecord
from ncdbench.training.data import Task, TrainingSet


class Workspace:
    def __init__(self, data: str | Path, options: RunOptions, given: dict[str, Any], default_setting: str) -> None:
        self._hold(data, options, given, *open_source(data, options, given, default_setting))

    @classmethod
    def of(cls, run: CheckedRun) -> Self:
        space = cls.__new__(cls)
        space._hold(run.data, run.options, run.given, run.source, run.recipe)
        return space

    def _hold(self, data: Data, options: RunOptions, given: dict[str, Any], source: Source, recipe: Recipe) -> None:
        self.data, self.options, self.given = str(data), options, given
        self.source, self.frozen_recipe = cast(ImageSource, source), recipe
        identity = self.identity = Identity.of(source, recipe, options)
        self.recipe, self.digests, self.setting, self.folder = (
            identity.recipe,
            identity.digests,
            identity.setting,
            identity.folder,
        )
        self.preset, self.views, self.bf16 = recipe.preset, recipe.views, recipe.precision == "bf16"
        self.context, self.as_published, self.machinery = (
            recipe.context(),
            recipe.as_published,
            build(BackboneSettings, given),
        )
        self.backbone_source = backbone_of(options, self.definition)[0]
        self.paper_benchmark = recipe.dataset is not None and BENCHMARKS[recipe.dataset].paper_benchmark
        self.scorer = Scorer(self.split, self.pile_places, self.test.places)

    def __getattr__(self, name: str) -> Any:
        """Every other member is the source's, its viewer's or its collection's."""
        if source := vars(self).get("source"):
            for owner in (source, source.dataset, source.viewer):
                if hasattr(owner, name):
                    return getattr(owner, name)
        raise AttributeError(name)

    def task(self, classes: int) -> Task:
        return task_of(self.source, classes, self.options.seed)

    @cached_property
    def training_set(self) -> TrainingSet:
        return training_set(self.source)


def pretrained_record(space: Workspace, config: Pretraining) -> PretrainRecord:
    return pretraining_stage(space.source, space.identity, config)


def pretrained_model(space: Workspace, config: Pretraining) -> KnownModel:
    return known_model(space.source, space.identity, config)


def default_search(
    space: Workspace,
    estimator: str | None,
    features: str | None = None,
    min_k: int | None = None,
    max_k: int | None = None,
) -> Search:
    return search_of(space.source, space.frozen_recipe, space.given, estimator, features, min_k, max_k)


def estimate_record(space: Workspace, search: Search) -> EstimateRecord:
    return estimating_stage(space.source, space.identity, search)


def origin(space: Workspace) -> dict[str, Any]:
    return whereabouts(space.data, space.options, space.given, space.source.dataset)
