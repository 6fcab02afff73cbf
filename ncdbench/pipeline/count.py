"""Counting: how many classes a run looks for."""

import json
import time
from collections import UserDict
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from ncdbench import files
from ncdbench.clustering.automatic import count_bounds, count_problem
from ncdbench.clustering.estimation import Estimate, Problem, takes_any_pile
from ncdbench.config.code import code_digest
from ncdbench.config.options import EstimateOptions
from ncdbench.config.request import Request, resolve_request
from ncdbench.config.resolve import Pretraining, flat_pretraining, resolve_pretraining, warn_of_unused
from ncdbench.console import note, warn
from ncdbench.errors import UserError, unknown
from ncdbench.keywords import called_with
from ncdbench.losses.basics import unit
from ncdbench.methods.base import Method
from ncdbench.models.views import AVERAGED_VIEWS
from ncdbench.pipeline.load import Inputs, load
from ncdbench.pipeline.pretrain import known_model
from ncdbench.pipeline.stage import claim, common_keys
from ncdbench.pipeline.task import training_set
from ncdbench.plugins import ESTIMATORS
from ncdbench.records.folder import EstimateFolder
from ncdbench.records.stages import ClassCount, EstimateRecord
from ncdbench.training import processes

FEATURES = ("backbone", "pretrained")
MOST_CLASSES = 1000
VERSIONS = {"blend": {"version": 3}}  # so that a stored estimate by an earlier method of the same name is not reused


@dataclass(frozen=True)
class Search:
    estimator: str
    min_k: int
    max_k: int
    pretraining: Pretraining | None  # None for the backbone's own features

    @property
    def for_any_pile(self) -> bool:
        return takes_any_pile(ESTIMATORS.load(self.estimator))

    @cached_property
    def code(self) -> str | None:
        return code_digest(ESTIMATORS.load(self.estimator))

    def identity(self) -> dict[str, Any]:
        return asdict(self) | VERSIONS.get(self.estimator, {}) | ({"code": self.code} if self.code else {})

    def folder(self, inputs: Inputs) -> EstimateFolder:
        return EstimateFolder(inputs.identity.folder("estimate", self.identity()))


@called_with(EstimateOptions)
def estimate_k(options: EstimateOptions) -> dict[str, Any]:
    """Estimates the number of classes, and returns estimate.json."""
    if options.features not in (None, *FEATURES):
        raise unknown("kind of features", str(options.features), FEATURES)
    request = resolve_request(options, estimator=options.estimator)
    inputs = load(options.data, request)
    search = search_of(request, inputs, options.features, options.min_k, options.max_k)
    pretraining = flat_pretraining(search.pretraining) if search.pretraining else {}
    warn_of_unused(options, {*pretraining, *inputs.recipe.settings_used()}, "this estimate")
    return estimate(inputs, search, options.force).as_dict()


def classes_or_search(request: Request, inputs: Inputs) -> int | Search:
    """The count that was given, else a benchmark's true one, else how to estimate it."""
    definition, known, pile = (
        inputs.dataset.definition,
        len(inputs.dataset.known_classes),
        len(inputs.dataset.pile_rows),
    )
    # The validation of a user's pile stands for a run that has to estimate its count.
    novel = 0 if definition["made"].get("of_a_pile") else len(definition["novel_classes"])
    if request.k == "auto" or (request.k is None and (request.estimator or not novel)):
        return search_of(request, inputs, min_k=known + 1 if request.kind.needs_novel and pile else None)
    if request.estimator:
        raise UserError("--estimator finds the number of classes, so it needs --k auto, not a number.")
    classes = known + novel if request.k is None else request.k
    least = max(1, known if definition["setting"] == "gcd" and not request.kind.needs_novel else known + 1)
    if classes < least:
        raise UserError(f"--k counts all classes, and {known} are known already. Give at least {least}, or auto.")
    if classes - known > pile:
        raise UserError(
            f"{classes - known} novel classes cannot be found in {pile} unlabelled images. "
            f"Give --k {known + pile} or less, or auto."
        )
    return classes


def search_of(
    request: Request, inputs: Inputs, features: str | None = None, min_k: int | None = None, max_k: int | None = None
) -> Search:
    recipe, known, pile = inputs.recipe, len(inputs.dataset.known_classes), len(inputs.dataset.pile_rows)
    if min_k is not None and min_k < known:
        raise UserError(f"--min-k counts all classes, and {known} are known already. Give at least {known}.")
    estimator = request.estimator or ("brent" if recipe.preset == "paper" and known and pile else "blend")
    if estimator in ("brent", "merge") and not (known and pile):
        raise UserError(f"{estimator} needs labelled and unlabelled images. Use --estimator blend.")
    for_any_pile = takes_any_pile(ESTIMATORS.load(estimator))
    may_be_none = known and (for_any_pile or min_k == known) and recipe.setting == "gcd"
    fewest = max(known if may_be_none else known + 1, min_k or 0)
    if max_k is None and not for_any_pile:
        max_k = max(MOST_CLASSES, 2 * fewest)
    low, high = count_bounds(known, pile, fewest, max_k)
    if low > high:
        raise UserError(
            f"No count lies between {low} and {high}, with {known} known classes and {pile} unlabelled images. "
            "Widen --min-k and --max-k."
        )
    pretraining, context = None, recipe.context(known=known)
    # Features tuned on the labels favour the known count, so they serve only where there are no others.
    if features == "pretrained" or (features is None and inputs.source.weights_digest == "random"):
        if not context.can_pretrain:
            raise UserError("These features would have to be pretrained, which needs labels and several views.")
        pretraining = resolve_pretraining(Method, context, recipe.backbone, request.values)
    return Search(estimator, low, high, pretraining)


def count_classes(inputs: Inputs, count: int | Search, force: bool) -> ClassCount:
    if isinstance(count, int):
        is_true = inputs.dataset.is_true_count(count)
        return ClassCount(source="true" if is_true else "given", classes=count, estimator=None, low=None, high=None)
    found = estimate(inputs, count, force)
    spread = f" (range {found.low} to {found.high})" if found.low else ""
    note(f"Estimated {found.classes} classes{spread}, {found.novel or 'none'} of them novel")
    if found.other:
        note(f"There is a second good grain, of {found.other} classes. For that, give --k {found.other}.")
    return ClassCount(
        source="estimated",
        classes=found.classes,
        estimator=found.estimator,
        low=found.low,
        high=found.high,
        other=found.other,
    )


def estimate(inputs: Inputs, search: Search, force: bool) -> EstimateRecord:
    folder = search.folder(inputs)
    with claim(folder, force) as is_due:
        empty = _new_empty_frames(inputs, search)
        problem, extra = _problem(inputs, search, force, empty) if is_due else None, int(empty.any())
        if problem and processes.is_first():
            scores = SavedScores(folder.checkpoint_file("checkpoint.json"))
            found: Estimate = ESTIMATORS.load(search.estimator)(replace(problem, scores=scores))
            low, high, other = (each and each + extra for each in (found.low, found.high, found.other))
            record = EstimateRecord(
                **common_keys(folder, inputs.identity, inputs.source.device),
                config=inputs.identity.recipe,
                seconds=round(scores.seconds, 2),
                classes=found.classes + extra,
                novel=found.classes + extra - problem.known,
                low=low,
                high=high,
                other=other,
                estimator=search.estimator,
                features=FEATURES[search.pretraining is not None],
                min_k=search.min_k,
                max_k=search.max_k,
            )
            _save_curve(folder.curve_file, found)
            folder.finish(record)
    record = processes.from_first(folder.read)
    _warn_at_a_bound(record, search)
    return record


def _new_empty_frames(inputs: Inputs, search: Search) -> np.ndarray:
    """Unless one has a label they are one more class, which an estimator would take for copies of one photo."""
    empty = inputs.dataset.training.empty
    return empty & (search.for_any_pile and not (inputs.dataset.labels.numpy()[empty] >= 0).any())


def _problem(inputs: Inputs, search: Search, force: bool, left_out: np.ndarray) -> Problem:
    source, identity = inputs.source, inputs.identity
    rows = np.setdiff1d(source.rows_to_fit(), np.flatnonzero(left_out)) if search.for_any_pile else None
    centre, averaged = _features(inputs, search, rows, force)
    labels = inputs.dataset.labels[slice(None) if rows is None else rows]
    is_sample = rows is not None and bool(source.most_trained)
    bounds = search.min_k, max(search.min_k, search.max_k - int(left_out.any()))
    return count_problem(centre, averaged, labels, bounds, identity.seed, is_sample, identity.setting)


def _features(inputs: Inputs, search: Search, rows: np.ndarray | None, force: bool) -> tuple[Tensor, Tensor]:
    """Of the centre views, and averaged over the stored views."""
    source = inputs.source
    data = training_set(source, rows, centres_only=not source.has_views_at_hand)
    tail = known_model(inputs, search.pretraining, force).encoder if search.pretraining else source.new_tail()
    views = data.views.fixed[: AVERAGED_VIEWS if source.has_views_at_hand else 1]
    each = (unit(data.features(tail.to(source.device), view=view)) for view in views)
    centre = next(each)
    return centre.cpu(), (unit(sum(each, centre)) if source.has_views_at_hand else centre).cpu()


def _warn_at_a_bound(record: EstimateRecord, search: Search) -> None:
    """A bounded search stops within one step of its bound."""
    if record.novel and record.classes >= search.max_k - 1:
        warn(
            f"The estimate sits on the upper bound, {search.max_k}: there may be more classes. "
            "Raise --max-k of `estimate-k`, or give `discover` the count with --k."
        )
    elif not search.for_any_pile and record.classes <= search.min_k + 1:
        warn(f"The estimate sits on the lower bound, {search.min_k}: there may be fewer classes, or no novel one.")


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


def _save_curve(path: Path, found: Estimate) -> None:
    from matplotlib.figure import Figure  # slow to import, and most runs draw nothing

    curve = pd.DataFrame(sorted(found.curve.items()), columns=["k", "score"])
    files.write_csv(path, curve)
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(curve["k"], curve["score"], marker=".")
    axes.axvline(found.classes, color="black", label=f"estimate: {found.classes}")
    if found.low and found.high:
        axes.axvspan(found.low, found.high, alpha=0.15, label=f"range: {found.low} to {found.high}")
    axes.set(xlabel="classes, known and novel", ylabel=found.score_name)
    axes.legend()
    figure.savefig(path.with_suffix(".png"), dpi=150)
