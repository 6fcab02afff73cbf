"""Estimating the number of classes from a run's features."""

import json
import time
from collections import UserDict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from torch import Tensor

from ncdbench import files
from ncdbench.clustering.blend import most_classes
from ncdbench.clustering.estimation import Estimate, Problem, takes_any_pile
from ncdbench.compatibility import moved
from ncdbench.config.code import code_digest
from ncdbench.config.identity import Identity
from ncdbench.config.options import EstimateOptions
from ncdbench.config.recipe import Recipe
from ncdbench.config.resolve import Pretraining, flat_pretraining, given_values, resolve_pretraining, warn_of_unused
from ncdbench.console import warn
from ncdbench.errors import UserError, unknown
from ncdbench.inputs.source import Source
from ncdbench.keywords import called_with
from ncdbench.losses.basics import unit
from ncdbench.methods.base import Method
from ncdbench.pipeline.opening import open_source
from ncdbench.pipeline.pretrain import known_model
from ncdbench.pipeline.stage import Record, once, provenance
from ncdbench.pipeline.task import training_set
from ncdbench.plugins import ESTIMATORS
from ncdbench.records import EstimateRecord

__getattr__ = moved(__name__, "ncdbench.pipeline.workspace", "default_search", "estimate_record")

FEATURES = ("backbone", "pretrained")
MOST_CLASSES = 1000
MOST_VIEWS = 9


@dataclass(frozen=True)
class Search:
    estimator: str
    min_k: int
    max_k: int
    pretraining: Pretraining | None  # None for the backbone's own features

    @property
    def for_any_pile(self) -> bool:
        return takes_any_pile(ESTIMATORS.load(self.estimator))

    def identity(self) -> dict[str, Any]:
        code = code_digest(ESTIMATORS.load(self.estimator))
        return asdict(self) | ({"code": code} if code else {})


class SavedScores(UserDict[int, float]):
    """Writes each score to `path` as it comes, with the seconds spent, and starts with those that are there."""

    def __init__(self, path: Path) -> None:
        scores, spent = json.loads(path.read_bytes()) if path.exists() else ([], 0.0)
        self.path, self.data, self._began = path, dict(scores), time.monotonic() - spent

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def __setitem__(self, count: int, score: float) -> None:
        self.data[int(count)] = float(score)
        files.write_json(self.path, [list(self.items()), self.seconds])


@called_with(EstimateOptions)
def estimate_k(options: EstimateOptions) -> EstimateRecord:
    """Estimates the number of classes, and returns estimate.json."""
    if options.features not in (None, *FEATURES):
        raise unknown("kind of features", str(options.features), FEATURES)
    estimator = options.estimator and ESTIMATORS.check(options.estimator)
    given = given_values(options, Method)
    source, recipe = open_source(options.data, options, given, "gcd")
    search = search_of(source, recipe, given, estimator, options.features, options.min_k, options.max_k)
    pretraining = flat_pretraining(search.pretraining) if search.pretraining else {}
    warn_of_unused(options, {*pretraining, *recipe.settings_used()}, "this estimate")
    return estimating_stage(source, Identity.of(source, recipe, options), search)


def search_of(
    source: Source,
    recipe: Recipe,
    given: dict[str, Any],
    estimator: str | None,
    features: str | None = None,
    min_k: int | None = None,
    max_k: int | None = None,
) -> Search:
    known, pile = len(source.dataset.known_classes), len(source.dataset.pile_rows)
    if min_k is not None and min_k < known:
        raise UserError(f"--min-k counts all classes, and {known} are known already. Give at least {known}.")
    estimator = estimator or ("brent" if recipe.preset == "paper" and known and pile else "blend")
    if estimator in ("brent", "merge") and not (known and pile):
        raise UserError(f"{estimator} needs labelled and unlabelled images. Use --estimator blend.")
    for_any_pile = takes_any_pile(ESTIMATORS.load(estimator))
    may_be_none = known and (for_any_pile or min_k == known) and recipe.setting == "gcd"
    low = max(known if may_be_none else known + 1, min_k or 0)
    usual = most_classes(pile) if for_any_pile else MOST_CLASSES
    high = min(max(usual, 2 * low) if max_k is None else max_k, known + min(pile, max(1, pile - 1)))
    if low > high:
        raise UserError(
            f"No count lies between {low} and {high}, with {known} known classes and {pile} unlabelled images. "
            "Widen --min-k and --max-k."
        )
    pretraining, context = None, recipe.context(known=known)
    # Features tuned on the labels favour the known count, so they serve only where there are no others.
    if features == "pretrained" or (features is None and source.weights_digest == "random"):
        if not context.can_pretrain:
            raise UserError("These features would have to be pretrained, which needs labels and several views.")
        pretraining = resolve_pretraining("", Method, context, recipe.backbone, given)
    return Search(estimator, low, high, pretraining)


def _features(source: Source, identity: Identity, search: Search, rows: np.ndarray | None) -> tuple[Tensor, Tensor]:
    """Of the centre views, and averaged over the stored views."""
    data = training_set(source, rows, centres_only=not source.has_views_at_hand)
    tail = known_model(source, identity, search.pretraining).encoder if search.pretraining else source.new_tail()
    views = data.views.fixed[: MOST_VIEWS if source.has_views_at_hand else 1]
    each = (unit(data.features(tail.to(source.device), view=view)) for view in views)
    centre = next(each)
    return centre.cpu(), (unit(sum(each, centre)) if source.has_views_at_hand else centre).cpu()


def estimating_stage(source: Source, identity: Identity, search: Search) -> EstimateRecord:
    folder = identity.folder("estimate", search.identity())

    def work() -> Callable[[], Record]:
        rows = source.working_rows if search.for_any_pile else None
        centre, averaged = _features(source, identity, search, rows)
        labels = source.dataset.labels[slice(None) if rows is None else rows]
        most = max(search.min_k, min(search.max_k, int(labels.max()) + 1 + int((labels < 0).sum())))
        is_sample = rows is not None and bool(source.most_trained)

        def write() -> Record:
            scores, bounds = SavedScores(folder / "checkpoint.json"), (search.min_k, most)
            problem = Problem(centre, averaged, labels, identity.setting, *bounds, identity.seed, is_sample, scores)
            estimate: Estimate = ESTIMATORS.load(search.estimator)(problem)
            seconds = scores.seconds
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
                "data": identity.data,
                "setting": identity.setting,
                "seed": identity.seed,
                "config": identity.recipe,
                "digests": identity.digests,
                "seconds": round(seconds, 2),
                **provenance(source.device),
            }

        return write

    record = cast(EstimateRecord, once(folder / "estimate.json", work, force=identity.force) | {"run": str(folder)})
    # A bounded search stops within one step of its bound.
    if record["novel"] and record["classes"] >= search.max_k - 1:
        warn(
            f"The estimate sits on the upper bound, {search.max_k}: there may be more classes. "
            "Raise --max-k of `estimate-k`, or give `discover` the count with --k."
        )
    elif not search.for_any_pile and record["classes"] <= search.min_k + 1:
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
