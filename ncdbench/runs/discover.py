"""One run of one method, from the data's name to result.json."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from ncdbench import files
from ncdbench.console import note
from ncdbench.errors import UserError
from ncdbench.methods.base import Method
from ncdbench.methods.variants import variant_name
from ncdbench.plugins import ESTIMATORS, METHODS
from ncdbench.runs import predictions
from ncdbench.runs.config import given_values, resolve
from ncdbench.runs.estimate import Search, default_search, estimate_record
from ncdbench.runs.options import RunOptions
from ncdbench.runs.pretrain import pretrained_model
from ncdbench.runs.record import describe_run, origin
from ncdbench.runs.stage import Record, once
from ncdbench.runs.workspace import Workspace
from ncdbench.training import processes
from ncdbench.training.checkpoints import save_tensors, trained_state
from ncdbench.training.inference import predict_rows
from ncdbench.training.loop import seed_everything, train


def discover(
    data: str | Path,
    method: str = "refine",
    *,
    k: int | str | None = None,
    estimator: str | None = None,
    export: str | Path | None = None,
    variant: str | None = None,
    **options: Any,
) -> Record:
    """Runs `method` on `data`, or finds the finished run, and returns its result.json.

    `k` counts all classes, or is "auto". `variant` labels the run's row in tables. `options` are those of `RunOptions`.
    """
    if export is not None:
        predictions.earlier_export(Path(export))  # refuse now, not after the training
    run = Run(data, method, RunOptions(**options), k=k, estimator=estimator, variant=variant)
    result = run.result()
    if export is not None and processes.is_first():
        space = run.space
        names = predictions.cluster_names(space.known_classes, result["k"]["classes"])
        clusters = predictions.read_predictions(run.folder, space.split.images, space.pile_rows, len(names))["cluster"]
        predictions.export_clusters(Path(export), space.split.images, space.pile_rows, clusters.to_numpy(), names)
    return result


class Run:
    """A checked run that knows its folder. Nothing is stored or trained before `result` is called."""

    def __init__(
        self,
        data: str | Path,
        method: str,
        options: RunOptions,
        *,
        k: int | str | None = None,
        estimator: str | None = None,
        variant: str | None = None,
    ) -> None:
        self.name = METHODS.check(method)
        self.kind: type[Method] = METHODS.load(method)
        estimator = estimator and ESTIMATORS.check(estimator)
        k = k if k is None else str(k).lower()
        if k not in (None, "auto") and not str(k).isdecimal():
            raise UserError(f"--k takes the number of all classes, known and novel, or 'auto', not '{k}'.")
        space = self.space = Workspace(
            data, options, given_values(options, self.kind), self.kind.published_setting or "gcd"
        )
        self.count = self._class_count(k, estimator)
        classes = 2 * len(space.known_classes) if isinstance(self.count, Search) else self.count
        context = replace(space.context, classes=classes)
        self.config = resolve(self.name, self.kind, context, space.backbone.name, space.given)
        self.variant = variant or variant_name(self.name, self.config.overrides, self.kind.variants)
        count = asdict(self.count) if isinstance(self.count, Search) else self.count
        # Tables group runs by the lengths that were asked for, even those of a stage that the method lacks.
        lacks = {"epochs": not self.kind.trains(), "pretrain_epochs": not self.config.pretraining}
        idle = [(name, value) for name, value in sorted(space.given.items()) if lacks.get(name)]
        self.folder = space.folder(self.name, [self.config.identity(), count, *idle])
        extra = [*(["--k", k] if k else []), *(["--estimator", estimator] if estimator else [])]
        spelt_out = replace(options, setting=space.setting, preset=space.preset)
        self.command = spelt_out.command("discover", "--data", str(data), "--method", self.name, *extra)

    @property
    def finished(self) -> bool:
        return (self.folder / "result.json").exists()

    def _class_count(self, k: str | None, estimator: str | None) -> int | Search:
        space = self.space
        known, novel = len(space.known_classes), len(space.definition["novel_classes"])
        if k == "auto" or (k is None and (estimator or not novel)):
            return default_search(space, estimator)
        if estimator:
            raise UserError("--estimator finds the number of classes, so it needs --k auto, not a number.")
        classes = known + novel if k is None else int(k)
        if classes <= known:
            raise UserError(
                f"--k counts all classes, and {known} are known already. Give at least {known + 1}, or auto."
            )
        if classes - known > len(space.pile_rows):
            raise UserError(
                f"{classes - known} novel classes cannot be found in {len(space.pile_rows)} unlabelled images. "
                f"Give --k {known + len(space.pile_rows)} or less, or auto."
            )
        return classes

    def result(self) -> Record:
        if self.finished:
            note(f"Already finished: {self.folder}")
        return once(self.folder / "result.json", self._work) | {"run": str(self.folder)}

    def _k(self) -> Record:
        if isinstance(self.count, Search):
            estimate = estimate_record(self.space, self.count)
            note(f"Estimated {estimate['classes']} classes, {estimate['novel']} of them novel")
            return {
                "source": "estimated",
                **{key: estimate[key] for key in ("classes", "estimator", "low", "high")},
            }
        true = len(self.space.known_classes) + len(self.space.definition["novel_classes"])
        source = "true" if self.count == true else "given"
        return {"source": source, "classes": self.count, "estimator": None, "low": None, "high": None}

    def _work(self) -> Callable[[], Record]:
        space, config, folder = self.space, self.config, self.folder
        recipe = space.recipe | {
            "epochs": config.schedule.epochs,
            "seed": space.options.seed,
            "device": space.device,
        }
        words = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in recipe.items() if value is not None)
        note(f"{self.name} on {space.definition['name']} ({space.setting.upper()}): {words}")
        if processes.is_first():
            files.write_json(folder / "config.json", {"config": space.recipe | config.flat(), **origin(space)})
            files.write_json(folder / "split.json", space.definition)
        began = time.monotonic()
        data = space.training_set
        stages = {"views": time.monotonic() - began}
        k = self._k()
        stages["estimate"] = time.monotonic() - began - sum(stages.values())
        pretrained = pretrained_model(space, config.pretraining) if config.pretraining else None
        stages["pretraining"] = time.monotonic() - began - sum(stages.values())
        seed_everything(space.options.seed, 0)
        method = self.kind(config.method, space.task(k["classes"]), space.backbone.new_tail(), pretrained).to(
            space.device
        )
        history, stages["training"] = train(method, data, config.schedule, folder / "checkpoint.safetensors", self.name)

        def write() -> Record:
            save_tensors(folder / "weights.safetensors", trained_state(method))
            files.write_csv(folder / "history.csv", pd.DataFrame(history or {"epoch": []}))
            metrics = self._predict(method, stages)
            return describe_run(self, k, stages) | {"metrics": metrics}

        return write

    def _predict(self, method: Method, stages: dict[str, float]) -> dict[str, float]:
        space, data = self.space, self.space.training_set
        began = time.monotonic()
        has_test = len(space.test.rows) and method.classifies_known
        test_views = space.views_of(space.test.pictures, 0) if has_test else None
        stages["views"] += time.monotonic() - began
        began = time.monotonic()
        pile = predict_rows(method, data.views, data.unlabelled, method.task.first_open, sides=True)
        clusters, confidence = pile.clusters, pile.confidence
        if together := method.pile_predictions():
            clusters, confidence = (part.cpu().numpy() for part in together)
        names = predictions.cluster_names(space.known_classes, method.task.classes)
        table = predictions.predictions_table(space.split.images, space.pile_rows, clusters, confidence, names)
        files.write_csv(self.folder / "predictions.csv", table)
        test = predict_rows(method, test_views, torch.arange(len(space.test.rows))).clusters if test_views else None
        stages["prediction"] = time.monotonic() - began
        return space.scorer.metrics(clusters, test, pile.sides)
