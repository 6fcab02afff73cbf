"""Estimating the number of classes from a run's features."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ncdbench import files
from ncdbench.clustering.estimation import Estimate, Problem
from ncdbench.console import warn
from ncdbench.errors import UserError, unknown
from ncdbench.methods.base import Method
from ncdbench.plugins import ESTIMATORS
from ncdbench.runs.config import Pretraining, given_values, resolve_pretraining
from ncdbench.runs.options import RunOptions
from ncdbench.runs.pretrain import pretrained_model
from ncdbench.runs.stage import Record, once, provenance
from ncdbench.runs.workspace import Workspace

FEATURES = ("backbone", "pretrained")
MOST_CLASSES = 1000
MOST_VIEWS = 9


@dataclass(frozen=True)
class Search:
    estimator: str
    min_k: int
    max_k: int
    pretraining: Pretraining | None  # None for the backbone's own features


def estimate_k(
    data: str | Path,
    *,
    estimator: str | None = None,
    features: str | None = None,
    min_k: int | None = None,
    max_k: int | None = None,
    **options: Any,
) -> Record:
    """Estimates the number of classes, and returns estimate.json. See `RunOptions` for `options`."""
    if features not in (None, *FEATURES):
        raise unknown("kind of features", str(features), FEATURES)
    estimator = estimator and ESTIMATORS.check(estimator)
    run = RunOptions(**options)
    space = Workspace(data, run, given_values(run, Method), "gcd")
    return estimate_record(space, default_search(space, estimator, features, min_k, max_k))


def default_search(
    space: Workspace,
    estimator: str | None,
    features: str | None = None,
    min_k: int | None = None,
    max_k: int | None = None,
) -> Search:
    known, pile = len(space.known_classes), len(space.pile_rows)
    if min_k is not None and min_k < known:
        raise UserError(f"--min-k counts all classes, and {known} are known already. Give at least {known}.")
    low = max(known + 1, min_k or 0)
    high = min(max(MOST_CLASSES, 2 * low) if max_k is None else max_k, known + max(1, pile - 1))
    if low > high:
        raise UserError(
            f"No count lies between {low} and {high}, with {known} known classes and {pile} unlabelled images. "
            "Widen --min-k and --max-k."
        )
    pretraining = None
    # Features tuned on the labels favour the known count, so they serve only where there are no others.
    if features == "pretrained" or (features is None and space.backbone.digest == "random"):
        pretraining = resolve_pretraining("", Method, space.context, space.backbone.name, space.given)
    return Search(estimator or ("brent" if space.preset == "paper" else "merge"), low, high, pretraining)


def estimate_record(space: Workspace, search: Search) -> Record:
    folder = space.folder("estimate", asdict(search))

    def work() -> Callable[[], Record]:
        data = space.training_set
        tail = pretrained_model(space, search.pretraining).encoder if search.pretraining else space.backbone.new_tail()
        tail.to(space.device)

        def write() -> Record:
            centre = data.unit_features(tail)[0].cpu()
            averaged = data.averaged_features(tail, MOST_VIEWS).cpu() if space.store else centre
            began = time.monotonic()
            problem = Problem(
                centre, averaged, data.labels, space.setting, search.min_k, search.max_k, space.options.seed
            )
            estimate: Estimate = ESTIMATORS.load(search.estimator)(problem)
            seconds = time.monotonic() - began
            _save_curve(folder, estimate)
            return {
                "classes": estimate.classes,
                "novel": estimate.classes - problem.known,
                "low": estimate.low,
                "high": estimate.high,
                "estimator": search.estimator,
                "features": FEATURES[search.pretraining is not None],
                "min_k": search.min_k,
                "max_k": search.max_k,
                "data": space.definition["name"],
                "setting": space.setting,
                "seed": space.options.seed,
                "config": space.recipe,
                "digests": space.digests,
                "seconds": round(seconds, 2),
                **provenance(space.device),
            }

        return write

    record: Record = once(folder / "estimate.json", work) | {"run": str(folder)}
    # A bounded search stops within one step of its bound.
    if record["classes"] >= search.max_k - 1:
        warn(
            f"The estimate sits on the upper bound, {search.max_k}: there may be more classes. "
            "Raise --max-k of `estimate-k`, or give `discover` the count with --k."
        )
    elif record["classes"] <= search.min_k + 1:
        warn(f"The estimate sits on the lower bound, {search.min_k}: there may be fewer classes, or no novel one.")
    return record


def _save_curve(folder: Path, estimate: Estimate) -> None:
    curve = pd.DataFrame(sorted(estimate.curve.items()), columns=["k", "score"])
    files.write_csv(folder / "curve.csv", curve)
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(curve["k"], curve["score"], marker=".")
    axes.axvline(estimate.classes, color="black", label=f"estimate: {estimate.classes}")
    if estimate.low and estimate.high:
        axes.axvspan(estimate.low, estimate.high, alpha=0.15, label=f"range: {estimate.low} to {estimate.high}")
    axes.set(xlabel="classes, known and novel", ylabel=estimate.score_name)
    axes.legend()
    figure.savefig(folder / "curve.png", dpi=150)
