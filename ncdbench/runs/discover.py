"""One run of one method, from the data's name to result.json."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import pandas as pd
import torch

from ncdbench import files
from ncdbench.console import note
from ncdbench.evaluation.scoring import Scorer
from ncdbench.keywords import called_with
from ncdbench.methods.base import Method
from ncdbench.records import ClassCount, Result
from ncdbench.runs import predictions
from ncdbench.runs.estimate import Search, estimating_stage
from ncdbench.runs.options import DiscoverOptions
from ncdbench.runs.pretrain import known_model
from ncdbench.runs.record import describe_run, recorded_config, whereabouts
from ncdbench.runs.run import CheckedRun
from ncdbench.runs.stage import once
from ncdbench.runs.task import task_of, training_set
from ncdbench.training import processes
from ncdbench.training.checkpoints import save_tensors, trained_state
from ncdbench.training.data import TrainingSet
from ncdbench.training.inference import predict_rows
from ncdbench.training.loop import seed_everything, train


@called_with(DiscoverOptions)
def discover(options: DiscoverOptions) -> Result:
    """Runs `method` on `data`, or finds the finished run, and returns its result.json.

    `data` may also be features or a DataFrame, and `method` a subclass of `Method`. `k` counts all classes.
    """
    if options.export is not None:
        predictions.earlier_export(Path(options.export))  # refuse now, not after the training
    run = Run(options.data, options.method, options, k=options.k, estimator=options.estimator, variant=options.variant)
    result = run.result()
    if options.export is not None and processes.is_first():
        images, rows = run.collection.split.images, run.collection.pile_rows
        names = predictions.cluster_names(run.collection.known_classes, result["k"]["classes"])
        clusters = predictions.read_predictions(run.folder, images, rows, len(names))["cluster"]
        predictions.export_clusters(Path(options.export), images, rows, clusters.to_numpy(), names)
    return result


class Run(CheckedRun):
    """Nothing is stored or trained before `result` is called."""

    def result(self) -> Result:
        if self.finished:
            note(f"Already finished: {self.folder}")
        record = once(self.folder / "result.json", self._work, force=self.options.force)
        return cast(Result, record | {"run": str(self.folder)})

    @cached_property
    def space(self) -> Any:
        """The `Workspace` that released programs find here."""
        return import_module("ncdbench.runs.workspace").Workspace.of(self)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._seconds[stage] += time.monotonic() - began

    def _k(self) -> ClassCount:
        if isinstance(self.count, Search):
            found = estimating_stage(self.source, self.identity, self.count)
            note(f"Estimated {found['classes']} classes, {found['novel']} of them novel")
            classes, low, high = found["classes"], found["low"], found["high"]
            return ClassCount(source="estimated", classes=classes, estimator=found["estimator"], low=low, high=high)
        is_true = self.collection.is_benchmark and self.count == self.known + len(
            self.collection.definition["novel_classes"]
        )
        return ClassCount(
            source="true" if is_true else "given", classes=self.count, estimator=None, low=None, high=None
        )

    def _announce(self) -> None:
        identity = self.identity
        recipe = identity.recipe | {"epochs": self.config.schedule.epochs, "seed": identity.seed}
        words = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in recipe.items() if value is not None)
        note(f"{self.name} on {identity.data} ({identity.setting.upper()}): {words}, device {self.source.device}")

    def _work(self) -> Callable[[], Result]:
        source, folder, seed = self.source, self.folder, self.options.seed
        self._seconds = dict.fromkeys(("views", "estimate", "pretraining", "training", "prediction"), 0.0)
        self._announce()
        with self._timed("views"):
            data = training_set(source)
        with self._timed("estimate"):
            k = self._k()
        config = self.config = self.config_for(k["classes"])
        self.warn_of_batch(k["classes"])
        if processes.is_first():
            places = whereabouts(self.data, self.options, self.given, self.collection)
            files.write_json(folder / "config.json", {"config": recorded_config(self), "width": source.width, **places})
            files.write_json(folder / "split.json", self.collection.definition)
        with self._timed("pretraining"):
            pretrained = known_model(source, self.identity, config.pretraining) if config.pretraining else None
        seed_everything(seed, 0)
        method = self.kind(config.method, task_of(source, k["classes"], seed), source.new_tail(), pretrained)
        history, self._seconds["training"] = train(
            method.to(source.device), data, config.schedule, folder / "checkpoint.safetensors", self.name
        )

        def write() -> Result:
            save_tensors(folder / "weights.safetensors", trained_state(method))
            files.write_csv(folder / "history.csv", pd.DataFrame(history or {"epoch": []}))
            metrics = self._predict(method, data)
            return describe_run(self, k, self._seconds) | {"metrics": metrics}

        return write

    def _predict(self, method: Method, data: TrainingSet) -> dict[str, float]:
        collection = self.collection
        with self._timed("views"):
            test_views = self.source.test_views() if len(collection.test.rows) and method.classifies_known else None
        with self._timed("prediction"):
            pile = predict_rows(method, data.views, data.unlabelled, method.task.first_open, sides=True)
            clusters, confidence = pile.clusters, pile.confidence
            if together := method.pile_predictions():
                clusters, confidence = (part.cpu().numpy() for part in together)
            names = predictions.cluster_names(collection.known_classes, method.task.classes)
            table = predictions.predictions_table(
                collection.split.images, collection.pile_rows, clusters, confidence, names
            )
            files.write_csv(self.folder / "predictions.csv", table)
            test = test_views and predict_rows(method, test_views, torch.arange(len(collection.test.rows))).clusters
        return Scorer.of(collection).metrics(clusters, test, pile.sides)
