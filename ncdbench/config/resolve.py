"""From a preset, a method's defaults and --set to the resolved config of a run."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from ncdbench.config import presets
from ncdbench.config.options import RunOptions
from ncdbench.console import warn
from ncdbench.errors import UserError, unknown
from ncdbench.records.upgrade import implied_values
from ncdbench.training.schedule import Count, Schedule, Size, Weight

if TYPE_CHECKING:
    from ncdbench.methods.base import Context, Method

Fields = TypeVar("Fields")
PRETRAIN = "pretrain_"


@dataclass(frozen=True)
class BackboneSettings:
    """The --set keys that concern the backbone and its views, whatever the method."""

    precision: Literal["auto", "fp32", "tf32", "bf16", "int8"] = "auto"
    store_bits: Literal[8, 16] = 8
    architecture: str | None = None
    tower_size: Annotated[int, Field(ge=8, le=1024)] | None = None  # the side of the second tower's view
    tower_sees: Literal["sample", "all"] | None = None  # of a large pile; by default all only in preset strong
    backgrounds: Literal["remove", "keep"] = "remove"  # of fixed cameras
    trained_blocks: Size = 1
    mixed_precision: bool = False  # the tail trains in bfloat16, whatever `precision` its trunk has


@dataclass(frozen=True)
class Pretraining(Schedule):
    # A schedule that trains has a number here: `pipeline.pretraining_rate` puts one in the place of "auto".
    backbone_lr: Weight | Literal["auto"] | None = None  # type: ignore[assignment]
    sampler: Literal["labelled"] = "labelled"
    from_means: bool = False  # start the prototypes at the class means, not at random
    rotation_epochs: Count = 0  # of rotation prediction first; only the last stage trains after it


@dataclass(frozen=True)
class Config:
    schedule: Schedule
    pretraining: Pretraining | None  # None when the method does not pretrain
    method: Any
    overrides: dict[str, Any]  # the --set values that differ from the defaults

    def flat(self) -> dict[str, Any]:
        pretraining = flat_pretraining(self.pretraining) if self.pretraining else {}
        return json.loads(json.dumps(asdict(self.schedule) | pretraining | asdict(self.method)))

    def identity(self) -> dict[str, Any]:
        """`flat`, without the keys that say nothing new, so that the runs of earlier releases are found again."""
        flat = self.flat()
        implied = implied_values(flat)
        return {name: value for name, value in flat.items() if name not in implied or value != implied[name]}


def flat_pretraining(pretraining: Pretraining) -> dict[str, Any]:
    return {PRETRAIN + name: value for name, value in asdict(pretraining).items()}


def build(kind: type[Fields], values: Mapping[str, Any], prefix: str = "") -> Fields:
    """A dataclass from those `values` that name its fields, converted and checked."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    try:
        return TypeAdapter(kind).validate_python(
            {name: values[prefix + name] for name in names if prefix + name in values}
        )
    except ValidationError as error:
        first, *others = error.errors()
        name, value = first["loc"][0], first["input"]
        # A key that takes several kinds of value fails once for each.
        alike = (other for other in others if (other["loc"][0], other["input"]) == (name, value))
        kinds = [other["msg"].removeprefix("Input should be ") for other in alike if other["msg"] != first["msg"]]
        raise UserError(f"{prefix}{name} cannot be {value!r}. {'; or '.join([first['msg'], *kinds])}.") from error


def given_count(k: object) -> int | Literal["auto"] | None:
    if k is None:
        return None
    if str(k).lower() == "auto":
        return "auto"
    if not str(k).isdecimal():
        raise UserError(f"--k takes the number of all classes, known and novel, or 'auto', not '{k}'.")
    return int(str(k))


def given_values(options: RunOptions, method: type[Method]) -> dict[str, Any]:
    """What the user set, with every key checked against the method's. A bad value is refused before any fetching."""
    valid = [field.name for kind in (BackboneSettings, Schedule, method.Config) for field in fields(kind)]
    valid += [PRETRAIN + field.name for field in fields(Pretraining)]
    for key in options.set:
        if key not in valid and _plain(key) not in valid:
            raise unknown("--set key", key, valid)
    values = shared_values(options, valid)
    build(method.Config, values)
    return values


def shared_values(options: RunOptions, spelt: Collection[str] = ()) -> dict[str, Any]:
    """What the user set, checked as far as all methods share the keys. Those that are `spelt` so stay as they are."""
    values = {key if key in spelt else _plain(key): _typed(value) for key, value in options.set.items()}
    lengths = {"epochs": options.epochs, "pretrain_epochs": options.pretrain_epochs}
    values |= {name: value for name, value in lengths.items() if value is not None}
    for kind, prefix in ((BackboneSettings, ""), (Schedule, ""), (Pretraining, PRETRAIN)):
        build(kind, values, prefix)
    return values


def _plain(key: str) -> str:
    return key.lower().replace("-", "_")


def _typed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return None if value.lower() == "none" else json.loads(value)
    except ValueError:
        return "auto" if value.lower() == "auto" else value


def _defaults(method: type[Method], context: Context, backbone: str, given: dict[str, Any]) -> dict[str, Any]:
    defaults = presets.schedules(context, method, method.published_setting or context.setting, backbone)
    for base in reversed(method.__mro__):  # so that a subclass need only say what it changes
        if "defaults" in vars(base):
            defaults |= vars(base)["defaults"].__get__(None, method)(context)
    for prefix in ("", PRETRAIN):
        if (epochs := given.get(f"{prefix}epochs")) is not None:
            # The warm-up keeps its share of a run that is made shorter.
            share = min(1, int(epochs) / max(1, defaults[f"{prefix}epochs"]))
            warmup = int(defaults.get(f"{prefix}warmup_epochs", 0) * share)
            defaults |= {f"{prefix}epochs": epochs, f"{prefix}warmup_epochs": warmup}
    return defaults


def resolve_pretraining(method: type[Method], context: Context, backbone: str, given: dict[str, Any]) -> Pretraining:
    pretraining = build(Pretraining, _defaults(method, context, backbone, given) | given, PRETRAIN)
    if (pretraining.small_views or pretraining.rotation_epochs) and not context.trained_whole:
        raise _needs_pixels("pretrain_small_views and pretrain_rotation_epochs need")
    return pretraining


def _needs_pixels(what: str) -> UserError:
    return UserError(f"{what} a backbone that is trained whole, such as resnet18-cifar.")


def resolve(method: type[Method], context: Context, backbone: str, given: dict[str, Any]) -> Config:
    def config_of(values: dict[str, Any]) -> Config:
        merged = _defaults(method, context, backbone, given) | values
        own = build(method.Config, merged)
        # Without labels there is nothing to pretrain on, and with a single view nothing to pretrain.
        pretrains = (context.trained_whole or method.pretrains(own, context.setting)) and context.can_pretrain
        pretraining = resolve_pretraining(method, context, backbone, values) if pretrains else None
        return Config(build(Schedule, merged if method.trains_with(own) else {"epochs": 0}), pretraining, own, {})

    config = config_of(given)
    if config.schedule.small_views and not context.trained_whole:
        raise _needs_pixels("small_views needs")
    lengths = {key: value for key, value in given.items() if key in ("epochs", "pretrain_epochs")}
    usual, actual = config_of(lengths).flat(), config.flat()
    config.overrides.update({key: actual[key] for key in given if key in actual and actual[key] != usual.get(key)})
    return config


def warn_of_unused(options: RunOptions, used: Collection[str], user: str) -> None:
    if unused := [key for key in options.set if key not in used and _plain(key) not in used]:
        warn(f"--set {', '.join(unused)} has no effect: {user} does not use {'them' if unused[1:] else 'it'}.")
