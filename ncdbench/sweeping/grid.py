"""From a plan's blocks to its checked jobs, in the order in which they run."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from ncdbench.config.options import RunOptions
from ncdbench.data.registry import BENCHMARKS
from ncdbench.errors import UserError, unknown
from ncdbench.plugins import ESTIMATORS, METHODS
from ncdbench.sweeping.job import Job
from ncdbench.sweeping.plan import AXES, Block, Plan, located

MOST_RUNS = 10_000
_method_name, _method_class, _estimator_name = cache(METHODS.check), cache(METHODS.load), cache(ESTIMATORS.check)


def expand(plan: Plan) -> list[Job]:
    """Seed by seed, so that an interrupted sweep leaves whole tables."""
    size = sum(
        math.prod(map(len, [*block.axes.values(), *block.set.values(), block.variants]))
        for block in plan.blocks.values()
    )
    if size > MOST_RUNS:
        raise UserError(f"{plan.name} has {size:,} runs, and the limit is {MOST_RUNS:,}. Shorten its lists.")
    by_seed: dict[int, dict[str, Job]] = {}
    checked = set()
    for place, block in plan.blocks.items():
        with located(place):
            for job in _jobs(block):
                identity = repr(replace(job, variant=None, options=replace(job.options, seed=0)))
                if identity not in checked:
                    job.check()
                    checked.add(identity)
                by_seed.setdefault(job.options.seed, {}).setdefault(identity, job)
    return [job for jobs in by_seed.values() for job in jobs.values()]


def _jobs(block: Block) -> Iterator[Job]:
    for key, example in ("data", 'data = ["digits"]'), ("method", 'methods = ["uno"]'):
        if key not in block.axes:
            raise UserError(f"No {key} is named. Add a line such as {example}.")
    axes = {key: block.axes[key] for key in AXES if key in block.axes}
    for options, variant, changes in product(_combinations(axes), block.variants, _combinations(block.set)):
        options = dict(options)
        data, method = str(options.pop("data")), _method_name(options.pop("method"))
        k, estimator = options.pop("k", None), options.pop("estimator", None)
        name, own = _variant(block, method, variant)
        yield Job(
            data.lower() if data.lower() in BENCHMARKS else data,
            method,
            RunOptions(**options, set=dict(sorted((changes | own).items()))),
            k.lower() if isinstance(k, str) else k,
            estimator and _estimator_name(estimator),
            name if own else None,
        )


def _combinations(axes: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _variant(block: Block, method: str, name: str) -> tuple[str, dict[str, Any]]:
    variants: dict[str, dict[str, Any]] = {"default": {}, **_method_class(method).variants, **block.defined}
    for spelling in name, *(known for known in variants if known.lower() == name.lower()):
        if spelling in variants:
            return spelling, variants[spelling]
    raise unknown(f"variant of {method}", name, variants)
