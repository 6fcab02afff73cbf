"""Which runs may be averaged, and which may be compared."""

import json
import math
import os
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from ncdbench.records.stages import Result
from ncdbench.reporting.papers import scale


class Conditions(NamedTuple):
    """What all runs of a table share."""

    setting: str
    recipe: str
    count_source: str
    estimator: str | None

    def __str__(self) -> str:
        counts = {"true": "", "given": "; class count given", "estimated": "; class count estimated by {}"}
        return self.recipe + counts[self.count_source].format(self.estimator)


class Column(NamedTuple):
    """What all runs of a column share besides."""

    data: str
    split: str
    weights: str | None
    given_classes: int | None


class Variant(NamedTuple):
    """What all runs of a row share."""

    method: str
    overrides: str  # JSON with sorted keys; empty for the method's defaults
    code: str = ""  # the digest of a plugin


@dataclass(eq=False)
class Cell:
    """Runs that differ only in their seed."""

    conditions: Conditions
    column: Column
    variant: Variant
    runs: list[Result]

    def score(self, key: str, heading: str) -> "Score | None":
        """The metric `key` over the seeds, in the unit that the papers use under `heading`."""
        values = [run.metrics[key] * scale(heading) for run in self.runs if key in run.metrics]
        if not values:
            return None
        mean = fmean(values)
        squares = sum((value - mean) ** 2 for value in values)
        return Score(mean, math.sqrt(squares / (len(values) - 1)) if values[1:] else None, len(values))

    @property
    def seconds(self) -> float:
        return fmean(run.seconds for run in self.runs)

    @cached_property
    def by_config(self) -> list[list[Result]]:
        """The runs, grouped by config. There is one group unless the defaults changed between runs."""
        configs = [run.config | {"seed": None} for run in self.runs]
        groups = defaultdict(list)
        for run, config in zip(self.runs, configs, strict=True):
            groups[configs.index(config)].append(run)
        return list(groups.values())


class Score(NamedTuple):
    mean: float
    std: float | None = None  # the sample deviation, which one seed does not have
    seeds: int | None = None


def overrides_key(overrides: dict[str, object]) -> str:
    # beta=1 and beta=1.0 are one row.
    plain = {key: float(value) if type(value) is int else value for key, value in overrides.items()}
    return json.dumps(plain, sort_keys=True) if plain else ""


def group(results: dict[Path, Result]) -> tuple[list[Cell], dict[Path, str]]:
    """The cells of these results, and the files left out because a newer one has the same seed."""
    paths: dict[tuple[Conditions, Column, Variant], dict[int, list[Path]]] = defaultdict(dict)
    for path, run in results.items():
        k = run.k
        estimator = k.estimator if k.source == "estimated" else None
        key = (
            Conditions(run.setting, str(run.recipe), k.source, estimator),
            Column(run.data, run.digests.split, run.digests.weights, k.classes if k.source == "given" else None),
            Variant(run.method, overrides_key(run.overrides), run.code or ""),
        )
        paths[key].setdefault(run.seed, []).append(path)

    cells, repeated = [], {}
    for key, by_seed in paths.items():
        runs = []
        for seed, copies in sorted(by_seed.items()):
            *older, newest = sorted(copies, key=os.path.getmtime)
            repeated.update(dict.fromkeys(older, f"seed {seed} is counted once, from the newer {newest}"))
            runs.append(results[newest])
        cells.append(Cell(*key, runs))
    return cells, repeated
