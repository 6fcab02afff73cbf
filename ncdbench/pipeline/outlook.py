"""What a run will cost, and a faster one: printed before a long run, and in place of a dry one."""

import shlex
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ncdbench.config.options import Data, RunOptions
from ncdbench.config.presets import QUICK_VIEWS
from ncdbench.config.request import Request
from ncdbench.console import note, stderr
from ncdbench.data.registry import BENCHMARKS
from ncdbench.errors import UserError
from ncdbench.inputs.images import ImageSource
from ncdbench.pipeline.costs import LONG, cost_lines
from ncdbench.pipeline.count import Search
from ncdbench.pipeline.forecast import Forecast
from ncdbench.pipeline.load import load
from ncdbench.pipeline.pretraining_rate import most_passes
from ncdbench.pipeline.run import Run, checked_run
from ncdbench.pipeline.save import command_of
from ncdbench.pipeline.split import split_of
from ncdbench.training import processes

MOST_SECONDS = 5.0  # that an epoch could take for one image of 224 px


def dry_run(data: Data, request: Request) -> dict[str, Any]:
    """It fetches a backbone that it has to time, but never a data set, which could take longer than the run."""
    if isinstance(data, str) and data.lower() in BENCHMARKS:
        with stderr.capture():
            split_of(data, replace(request.options, download=False), request.kind.published_setting or "gcd")
    return outlook(checked_run(data, request, load(data, request)))


def outlook(run: Run) -> dict[str, Any]:
    """The run's `seconds` and `disk`, and for a long one those of a `faster` command, if there is any."""
    found = _costs(run)
    seconds = found["seconds"]["total"]
    return found | {
        "run": str(run.folder.path),
        "status": "finished" if run.is_finished else "pending",
        "counts_classes": isinstance(run.count, Search) and not run.count.folder(run.inputs).is_finished,
        "faster": _faster(run, seconds) if seconds > LONG else None,
    }


def _costs(run: Run, *, rough: bool = False) -> dict[str, Any]:
    (forecast := Forecast(rough=rough)).add(run)
    return {"seconds": forecast.seconds(), "disk": forecast.bytes()}


def _faster(run: Run, seconds: float) -> dict[str, Any] | None:
    """With stored views. A network that trains whole can have none, but preset quick takes a pretrained one."""
    source, request = run.inputs.source, run.request
    if not isinstance(source, ImageSource) or run.inputs.recipe.views != "fresh":
        return None
    changes: dict[str, Any] = {"views": QUICK_VIEWS}
    if not source.backbone.has_trunk:
        changes = {"preset": "quick", "backbone": None, "image_size": None, "views": None}
    options = replace(request.options, download=False, **changes)
    asked, usual = replace(request, options=options), RunOptions()
    places = [name for name in ("root", "out", "device") if getattr(options, name) != getattr(usual, name)]
    flags = "".join(f" --{name} {shlex.quote(str(getattr(options, name)))}" for name in places)
    command = {"command": command_of(run, options) + flags}
    try:
        with stderr.capture():  # all that there is to say of the data has been said
            other = checked_run(run.data, asked, load(run.data, asked))
    except UserError:  # its weights are not here yet
        return command
    costs = _costs(other)
    return command | costs if costs["seconds"]["total"] < seconds else None


def announce_if_long(run: Run) -> None:
    """Each look costs more than the one before, so that a short run loses no time here."""
    config, recipe = run.config, run.inputs.recipe
    passes = 1 + config.schedule.epochs + (most_passes(config.pretraining) if config.pretraining else 0)
    passes += recipe.views if isinstance(recipe.views, int) else 0
    most = len(run.inputs.dataset.labels) * passes * MOST_SECONDS * ((recipe.image_size or 8) / 224) ** 2
    if most < LONG or stderr.quiet or processes.count() > 1:
        return
    with suppress(Exception):  # a method that fails on the stand-in may still run on the real data
        if (
            _costs(run, rough=True)["seconds"]["total"] > LONG / 2
            and (found := outlook(run))["seconds"]["total"] > LONG
        ):
            note("\n".join(cost_lines(found)))
