"""One run of one method, from the data's name to result.json."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import torch

from ncdbench import files
from ncdbench.config.options import DiscoverOptions
from ncdbench.config.recipe import FEATURES
from ncdbench.console import note
from ncdbench.curation.collected import write_collection
from ncdbench.curation.export import check_export
from ncdbench.curation.lasting import lasting_names
from ncdbench.errors import UserError
from ncdbench.evaluation.scoring import Scorer
from ncdbench.keywords import called_with
from ncdbench.methods.base import Method
from ncdbench.pipeline import predictions
from ncdbench.pipeline.estimate import Search, estimating_stage
from ncdbench.pipeline.findings import flag_counts, report_doubts
from ncdbench.pipeline.first_answer import write_first_answer
from ncdbench.pipeline.kept import earlier_names, keep_features
from ncdbench.pipeline.outcome import Outcome, outcome_of
from ncdbench.pipeline.pretrain import known_model
from ncdbench.pipeline.record import describe_run, recorded_config, whereabouts
from ncdbench.pipeline.run import CheckedRun
from ncdbench.pipeline.stage import once
from ncdbench.pipeline.task import task_of, training_set
from ncdbench.records import ClassCount, Result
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
    export = None if options.export is None else Path(options.export).expanduser()
    export_as = options.export_as.lower()
    if export:
        check_export(export, export_as)  # refuse now, not after the training
    elif export_as != "links":
        raise UserError("--export-as says what --export writes. Add --export DIR.")
    run = Run(options.data, options.method, options, k=options.k, estimator=options.estimator, variant=options.variant)
    if export and run.recipe.backbone == FEATURES:
        raise UserError("This data is features, so it has no pictures to export. Use predictions.csv.")
    result = run.result()
    if processes.is_first() and (export or not run.dataset.is_benchmark):
        names = result.get("names") or predictions.cluster_names(run.dataset.known_classes, result["k"]["classes"])
        write_collection(run.folder, run.dataset, names, export, export_as)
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
        return import_module("ncdbench.pipeline.workspace").Workspace.of(self)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._seconds[stage] += time.monotonic() - began

    def _k(self) -> ClassCount:
        if isinstance(self.count, Search):
            found = estimating_stage(self.source, self.identity, self.count)
            spread = f" (range {found['low']} to {found['high']})" if found["low"] else ""
            note(f"Estimated {found['classes']} classes{spread}, {found['novel'] or 'none'} of them novel")
            classes, low, high = found["classes"], found["low"], found["high"]
            return ClassCount(source="estimated", classes=classes, estimator=found["estimator"], low=low, high=high)
        is_true = self.dataset.is_benchmark and self.count == self.known + len(self.dataset.definition["novel_classes"])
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
        rows = np.arange(len(self.dataset.labels))
        with self._timed("views"):
            if self.kind.screens(self.config.method):
                given = self.count if isinstance(self.count, int) else None
                write_first_answer(folder, source, given)
                is_enough = (self.dataset.labels[source.working_rows] < 0).sum() >= (given or 0) - self.known
                rows = source.working_rows if is_enough else rows
            data = training_set(source, rows)
        with self._timed("estimate"):
            k = self._k()
        config = self.config = self.config_for(k["classes"])
        self.warn_of_batch(k["classes"])
        if processes.is_first():
            places = whereabouts(self.data, self.options, self.given, self.dataset)
            files.write_json(folder / "config.json", {"config": recorded_config(self), "width": source.width, **places})
            files.write_json(folder / "split.json", self.dataset.definition)
        with self._timed("pretraining"):
            pretrained = known_model(source, self.identity, config.pretraining) if config.pretraining else None
        seed_everything(seed, 0)
        method = self.kind(config.method, task_of(source, k["classes"], seed), source.new_tail(), pretrained)
        if method.sees_class_names:
            method.read_names(self.dataset.known_classes, sorted(self.dataset.definition["novel_classes"]))
        history, self._seconds["training"] = train(
            method.to(source.device), data, config.schedule, folder / "checkpoint.safetensors", self.name
        )

        def write() -> Result:
            save_tensors(folder / "weights.safetensors", trained_state(method))
            files.write_csv(folder / "history.csv", pd.DataFrame(history or {"epoch": []}))
            return self._conclude(method, data, rows, k)

        return write

    def _conclude(self, method: Method, data: TrainingSet, rows: np.ndarray, k: ClassCount) -> Result:
        dataset, folder, pile = self.dataset, self.folder, self.dataset.labels.numpy() < 0
        with self._timed("views"):
            test_views = self.source.test_views() if len(dataset.test.rows) and method.classifies_known else None
        with self._timed("prediction"):
            outcome = outcome_of(method, self.source, data, rows)
            clusters, confidence, flags = outcome.clusters[pile], outcome.confidence[pile], outcome.flags[pile]
            test_rows = torch.arange(len(dataset.test.rows))
            test = predict_rows(method, test_views, test_rows).clusters if test_views else None
        names, images = self._names(outcome, k["classes"]), dataset.split.images
        table = predictions.predictions_table(images, dataset.pile_rows, clusters, confidence, names, flags)
        files.write_csv(folder / "predictions.csv", table)
        if outcome.features is not None:
            keep_features(folder, dataset, outcome, names)
            report_doubts(folder, dataset, outcome, rows)

        result, scorer = describe_run(self, k, self._seconds), Scorer.of(dataset)
        result["metrics"] = scorer.metrics(clusters, test, outcome.sides)
        result["sizes"] = np.bincount(clusters, minlength=k["classes"]).tolist()
        result["flags"], result["calibrated"] = flag_counts(dataset, outcome), outcome.knots is not None
        if outcome.knots is not None:
            result["calibration"] = outcome.knots.round(8).tolist()
        if not dataset.is_benchmark:
            result["names"] = names
        if result["validation"]:
            result["interval"] = scorer.interval(result["metrics"])
        if self.source.most_trained and len(rows) < len(pile):
            result["sampled"] = len(rows)
            result["approximations"].append(f"classes found on a sample of {len(rows):,} images")
        return result

    def _names(self, outcome: Outcome, classes: int) -> list[str]:
        """On a user's data a cluster keeps the name that its photos had in the last run."""
        dataset = self.dataset
        if not dataset.is_benchmark:
            before = earlier_names(self.folder.parent, dataset.training.pictures.fingerprints, dataset.names)
            if (before != "").any():
                names, changes = lasting_names(dataset.known_classes, classes, outcome.clusters, before)
                note("\n".join(changes))
                return names
        return predictions.cluster_names(dataset.known_classes, classes)
