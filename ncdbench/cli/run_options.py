"""The options that the commands which train share, declared once."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ncdbench.runs.options import parse_set

Data = Annotated[str, Option("--data", help="A benchmark's name, a split file, a folder of images or a CSV manifest.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="Where to compute.")]
SkipUnreadable = Annotated[bool, Option("--skip-unreadable", help="Go on without images that cannot be read.")]
Estimator = Annotated[
    str | None, Option(help="How to estimate the class count. [default: merge; brent in preset paper]")
]


def _shared(
    setting: Annotated[str | None, Option(metavar="ncd|gcd", help="[default: the method's published one]")] = None,
    known: Annotated[
        str | None, Option(metavar="N|FILE", help="How many classes are known, or a list of them.")
    ] = None,
    labelled_fraction: Annotated[float | None, Option(help="The share of known-class images with a label.")] = None,
    imbalance: Annotated[
        float | None, Option(help="Give the pile a long tail with this largest-to-smallest ratio.")
    ] = None,
    validate: Annotated[bool, Option("--validate", help="Let half the known classes play novel, for tuning.")] = False,
    preset: Annotated[
        str | None, Option(metavar="paper|quick", help="[default: paper for the papers' data, else quick]")
    ] = None,
    backbone: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="See `list backbones`; or any timm model or weights file."),
    ] = None,
    image_size: Annotated[int | None, Option(metavar="PX", help="The side of a view.")] = None,
    epochs: Annotated[int | None, Option(help="Epochs of discovery.")] = None,
    pretrain_epochs: Annotated[int | None, Option(help="Epochs on the labelled images.")] = None,
    views: Annotated[
        str | None, Option(metavar="fresh|N", help="Augment anew each time, or store N views of each image.")
    ] = None,
    seed: Annotated[int, Option(help="Seeds the training, never the split.")] = 0,
    device: Device = "auto",
    set: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Change a config field. May be repeated.")
    ] = None,
    root: Annotated[Path | None, Option(help="The folder of the data sets. [default: $NCDBENCH_DATA]")] = None,
    download: Annotated[bool, Option(help="Fetch a missing data set.")] = True,
    skip_unreadable: SkipUnreadable = False,
    out: Annotated[Path, Option(help="The folder for runs.")] = Path("runs"),
) -> None:
    """Only the signature is used."""


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the shared options in place of the command's `**options`."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(**arguments | {"set": parse_set(arguments["set"] or [])})

    *own, _ = inspect.signature(command).parameters.values()
    parameters = [*own, *inspect.signature(_shared).parameters.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def print_record(record: dict[str, Any], as_json: bool, lines: list[str]) -> None:
    import json

    from ncdbench.training import processes

    if processes.is_first():
        print(json.dumps(record, indent=1) if as_json else "\n".join(lines))
