"""The options that `pretrain`, `discover` and `estimate-k` share."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ncdbench.errors import UserError, unknown

PRESETS = ("paper", "quick")
MOST_VIEWS = 1024


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Each field is the command-line option of its name. None leaves the choice to the data or the preset."""

    setting: str | None = None
    known: int | str | Path | None = None
    labelled_fraction: float | None = None
    imbalance: float | None = None
    validate: bool = False
    preset: str | None = None
    backbone: str | Path | None = None
    image_size: int | None = None
    epochs: int | None = None
    pretrain_epochs: int | None = None
    views: int | str | None = None
    seed: int = 0
    device: str = "auto"
    set: Mapping[str, Any] = field(default_factory=dict)
    root: str | Path | None = None
    download: bool = True
    skip_unreadable: bool = False
    out: str | Path = "runs"

    def __post_init__(self) -> None:
        for name in ("setting", "preset", "views", "device"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, value.lower())
        if self.preset not in (None, *PRESETS):
            raise unknown("preset", str(self.preset), PRESETS)
        if self.views not in (None, "fresh"):
            if not str(self.views).isdecimal() or not 1 <= int(str(self.views)) <= MOST_VIEWS:
                raise UserError(f"--views takes 'fresh' or a number from 1 to {MOST_VIEWS}, not '{self.views}'.")
            object.__setattr__(self, "views", int(str(self.views)))
        if not 0 <= self.seed < 2**32:
            raise UserError(f"--seed must be between 0 and {2**32 - 1}, not {self.seed}.")
        if self.image_size is not None and not 8 <= self.image_size <= 1024:
            raise UserError(f"--image-size must be between 8 and 1024 pixels, not {self.image_size}.")

    def command(self, *start: str) -> str:
        """A command line that repeats the run anywhere: where files lie and which device ran are left out."""
        words = ["ncdbench", *start]
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name not in ("set", "root", "out", "device", "download") and value != option.default:
                flag = f"--{option.name.replace('_', '-')}"
                words += [flag] if value is True else [flag, str(value)]
        for key, value in self.set.items():
            words += ["--set", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
        return shlex.join(words)


def parse_set(pairs: list[str]) -> dict[str, str]:
    """`KEY=VALUE` words as a mapping. The values get their types from the fields that they set."""
    values = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as --set lr=0.01, not '{pair}'.")
        values[key.strip()] = value.strip()
    return values
