"""The time and the disk that runs will take. What is stored, pretrained or checkpointed already is left out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ncdbench.config.resolve import Pretraining
from ncdbench.console import stderr
from ncdbench.inputs.images import ImageSource, SinglePass
from ncdbench.inputs.towers import TwoTowers
from ncdbench.inputs.viewing import Viewer
from ncdbench.methods.base import KnownModel, Method
from ncdbench.methods.pretraining import Rotation, Supervised
from ncdbench.models.heads import Memory
from ncdbench.models.pictures import Pictures
from ncdbench.models.store import ViewStore, view_keys
from ncdbench.models.views import AVERAGED_VIEWS, LARGE_VIEWS
from ncdbench.pipeline.continual import stages_of
from ncdbench.pipeline.fit import new_method
from ncdbench.pipeline.predict import is_tested
from ncdbench.pipeline.pretrain import pretraining_folder, rotation_schedule
from ncdbench.pipeline.pretraining_rate import trials, with_best_rate
from ncdbench.pipeline.rehearsal import Hook, Rehearsal, StagePace, ViewPace, view_pace
from ncdbench.pipeline.run import Run
from ncdbench.pipeline.task import task_of
from ncdbench.training.checkpoints import read_tensors, trained_state
from ncdbench.training.data import Task
from ncdbench.training.loop import sampled_rows
from ncdbench.training.schedule import Schedule

CHECKPOINT = "checkpoint.safetensors"
RECORD_BYTES = 10_000  # a folder's JSON files and history
PREDICTION_BYTES = 25  # a row of predictions.csv, besides the image's name
HEAD_SECONDS = 1e-3  # for one view of a step, in a rough forecast


class Forecast:
    """Views, pretraining and repeated runs count once, and so do timings that several runs share.

    A `rough` forecast times no step, and so costs next to nothing.
    """

    def __init__(self, *, rough: bool = False) -> None:
        self.rough = rough
        self.could_store = False  # whether a run has fresh views of a trunk
        self._seconds = dict.fromkeys(("views", "pretraining", "training", "prediction"), 0.0)
        self._views: dict[tuple[Path, int], np.ndarray] = {}  # (store, bytes a view): the missing keys
        self._folders: dict[Path, int] = {}
        self._checkpoint = 0
        self._paces: dict[tuple[object, ...], Any] = {}

    def seconds(self) -> dict[str, float]:
        parts = self._seconds | {"total": sum(self._seconds.values())}
        return {name: round(value, 1) for name, value in parts.items()}

    def bytes(self) -> dict[str, int]:
        parts = {
            "views": sum(size * len(keys) for (_, size), keys in self._views.items()),
            "runs": sum(self._folders.values()),
            "checkpoint": self._checkpoint,
        }
        return parts | {"total": sum(parts.values())}

    def add(self, run: Run) -> None:
        if run.is_finished or run.folder.path in self._folders:
            return
        with _unnoticed(), TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            for viewer, store, pictures, views in _stored_parts(run):
                self._add_views(run, viewer, store, pictures, views)
            self._add_stages(run, Path(scratch))

    def pace(self, *key: object, measure: Callable[[], Any]) -> Any:
        if key not in self._paces:
            self._paces[key] = measure()
        return self._paces[key]

    def _view_pace(self, run: Run, viewer: Viewer) -> ViewPace:
        measure = partial(view_pace, viewer, run.inputs.dataset.training.pictures, rough=self.rough)
        backbone, data = viewer.backbone, run.inputs.identity.data
        return self.pace(data, backbone.name, backbone.image_size, backbone.blocks, viewer.precision, measure=measure)

    def _add_views(self, run: Run, viewer: Viewer, store: ViewStore, pictures: Pictures, views: int) -> None:
        rows, numbers = store.missing(pictures.fingerprints, views).nonzero()
        keys, name = view_keys(pictures.fingerprints[rows], numbers), (store.folder, store.record.itemsize)
        is_new = ~np.isin(keys, counted := self._views.get(name, keys[:0]))
        if is_new.any():
            self._views[name] = np.append(counted, keys[is_new])
            self._seconds["views"] += self._view_pace(run, viewer).seconds(len(set(rows[is_new])), int(is_new.sum()))

    def _add_stages(self, run: Run, scratch: Path) -> None:
        source, dataset = run.inputs.source, run.inputs.dataset
        # A count that is still to be estimated changes little, since the heads are small.
        guess = len(dataset.known_classes) + 1 + int(len(dataset.pile_rows) ** 0.5)
        classes = run.count if isinstance(run.count, int) else guess
        config, trunk = run.config_for(classes), ViewPace()
        if isinstance(source, ImageSource) and run.inputs.recipe.views == "fresh":
            trunk = self._view_pace(run, source.viewer)
            self.could_store |= source.backbone.has_trunk
        timing = _Timing(self, run, Rehearsal(source, classes, scratch), trunk)
        labels = dataset.labels[: source.most_trained if run.screens else None]

        pretrained = None
        if config.pretraining and not getattr(run.request.kind, "trains_first_stage", False):
            pretrained = self._add_pretraining(run, config.pretraining, labels, timing)
        method = new_method(run, config, classes, pretrained)
        weights, saves_features = _weight_bytes(method), run.screens or not dataset.is_benchmark
        table = sum(len(dataset.split.images.names[row]) + PREDICTION_BYTES for row in dataset.pile_rows)
        features = 2 * 2 * len(dataset.labels) * source.width * saves_features  # before and after, in 16 bits
        self._folders[run.folder.path] = weights + table + features + RECORD_BYTES
        if config.schedule.epochs:  # SGD keeps one more copy of the weights, and AdamW two
            self._checkpoint = max(self._checkpoint, weights * (3 if config.schedule.optimizer == "adamw" else 2))

        only = method.task, np.arange(len(labels)), config.schedule, run.folder.checkpoint_file(CHECKPOINT)
        stages = list(stages_of(run, method.task)) if dataset.split.piles else [only]
        own = [_Stage(task, labels[rows], schedule, checkpoint) for task, rows, schedule, checkpoint in stages]
        self._seconds["training"] += timing.seconds(method, *own)

        views = len(stages) * len(dataset.test.rows) * is_tested(type(method), dataset)
        views += int((labels < 0).sum()) * (not run.screens)
        views += 2 * len(labels) * (timing.averaged_views if method.averages_views else 1) * saves_features
        self._seconds["prediction"] += views * (timing.tail + trunk.seconds(1, 1))
        rest = len(dataset.labels) - len(labels)  # of a huge pile, whose views are not stored
        if rest and isinstance(source, ImageSource) and not isinstance(source, SinglePass):
            self._seconds["prediction"] += self._view_pace(run, source.viewer).seconds(rest, rest)

    def _add_pretraining(self, run: Run, config: Pretraining, labels: Tensor, timing: "_Timing") -> KnownModel:
        """Gives a model of the size that the pretraining leaves."""
        source, folder = run.inputs.source, pretraining_folder(run.inputs, config)
        task = task_of(source, len(run.inputs.dataset.known_classes), 0)
        pretrained = KnownModel(source.new_tail(), source.width, task.known)
        if folder.path in self._folders or (folder.is_finished and not run.request.options.force):
            return pretrained
        self._folders[folder.path] = _weight_bytes(pretrained) + RECORD_BYTES
        model = Supervised(config.from_means, task, source.new_tail())
        if config.backbone_lr == "auto":
            for trial in trials(config, task, labels[labels >= 0], folder):
                stage = _Stage(task, trial.labels, trial.schedule, trial.checkpoint)
                scoring = len(trial.labels) * timing.averaged_views * (timing.tail + timing.trunk.seconds(1, 1))
                self._seconds["pretraining"] += timing.seconds(model, stage) + scoring
            config = with_best_rate(config, {})
        stage = _Stage(task, labels, config, folder.checkpoint_file(CHECKPOINT))
        self._seconds["pretraining"] += timing.seconds(model, stage)
        if config.rotation_epochs:
            rotation = Rotation(None, task, source.new_tail())
            stage = _Stage(task, labels, rotation_schedule(config), folder.checkpoint_file(f"rotation-{CHECKPOINT}"))
            self._seconds["pretraining"] += timing.seconds(rotation, stage)
        return pretrained


class _Stage(NamedTuple):
    task: Task
    labels: Tensor
    schedule: Schedule
    checkpoint: Path

    @property
    def rows(self) -> int:
        return len(sampled_rows(self.labels, self.schedule))

    @property
    def batch(self) -> int:
        return min(self.rows, self.schedule.batch_size)

    @property
    def views(self) -> int:
        return LARGE_VIEWS + self.schedule.small_views


class _Timing:
    """Of one run's stages."""

    def __init__(self, forecast: Forecast, run: Run, rehearsal: Rehearsal, trunk: ViewPace) -> None:
        self.rehearsal, self.trunk = rehearsal, trunk
        self.rough, self.resumes = forecast.rough, not run.request.options.force
        self.pace = partial(forecast.pace, repr(run.inputs.identity.recipe), rehearsal.device, run.inputs.source.width)
        self.tail = self.pace("tail", measure=partial(rehearsal.tail_pace, rough=self.rough))
        self.averaged_views = self.pace("views", measure=lambda: min(AVERAGED_VIEWS, len(rehearsal.views.fixed)))

    def seconds(self, method: Method[Any], *stages: _Stage) -> float:
        """A stage needs what those before it left in the method, so runs share the timings of all stages or of none."""
        sizes = [(replace(each.task, seed=0), each.batch, each.views, bool(each.schedule.epochs)) for each in stages]
        key = type(method), _weight_bytes(method), *sizes
        paces = self.pace(*key, measure=lambda: [self._pace_of(method, each) for each in stages])
        return sum(map(self._seconds_of, stages, paces))

    def _pace_of(self, method: Method[Any], stage: _Stage) -> StagePace:
        if self.rough:
            step = stage.batch * stage.views * (3 * self.tail + HEAD_SECONDS)
            return StagePace([Hook(0, 1, 1)], Hook(0, 0, 0), step=step)
        method.task = stage.task
        return self.rehearsal.stage_pace(method, stage.labels, stage.schedule, self.tail)

    def _seconds_of(self, stage: _Stage, pace: StagePace) -> float:
        (_, labels, schedule, checkpoint), rows, batch = stage, stage.rows, stage.batch

        def seconds(hook: Hook) -> float:
            return len(labels) * (hook.seconds + hook.passes * self.tail + hook.trunk_passes * self.trunk.seconds(1, 1))

        step = pace.step + self.trunk.seconds(batch, LARGE_VIEWS * batch)
        epoch = rows // max(1, batch) * step + seconds(pace.each_epoch) + pace.checkpoint
        done = len(read_tensors(checkpoint)[1][0]) if self.resumes and checkpoint.exists() else 0
        return sum(map(seconds, pace.once)) + (schedule.epochs - done) * epoch


def _stored_parts(run: Run) -> Iterator[tuple[Viewer, ViewStore, Pictures, int]]:
    """The pictures that the run reads from each store, and how many augmented views of them."""
    source, dataset = run.inputs.source, run.inputs.dataset
    if not isinstance(source, ImageSource):
        return
    training, tests = dataset.training.pictures, [dataset.test.pictures] * is_tested(run.request.kind, dataset)
    if isinstance(source, TwoTowers) and (store := source.second.store):
        seen = _like_the_sample(source, store, 0) if source.sees_a_sample else training
        yield from ((source.second, store, pictures, 0) for pictures in (seen, *tests))
    if not ((store := source.store) and (features := source.viewer.feature_store)):
        return
    yield from ((source.viewer, store, pictures, 0) for pictures in tests)
    if source.most_trained:
        yield source.viewer, features, training, 0
        if isinstance(source, SinglePass):
            return
        training = _like_the_sample(source, store, int(source.count)) if run.screens else training
    yield source.viewer, store, training, int(source.count)


def _like_the_sample(source: ImageSource, store: ViewStore, views: int) -> Pictures:
    """The sample is drawn from the features, so the images that lack the least stand in for it."""
    training = source.dataset.training.pictures
    return training.some(store.missing(training.fingerprints, views).sum(1).argsort(stable=True)[: source.most_trained])


def _weight_bytes(model: nn.Module) -> int:
    memories = [part for part in model.modules() if isinstance(part, Memory)]  # empty until they train
    filled = sum(memory.size * memory.rows.shape[1] * memory.rows.element_size() for memory in memories)
    return filled + sum(tensor.nbytes for tensor in trained_state(model).values())


@contextmanager
def _unnoticed() -> Iterator[None]:
    was_quiet, stderr.quiet = stderr.quiet, True
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        stderr.quiet = was_quiet
