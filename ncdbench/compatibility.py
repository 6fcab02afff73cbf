"""Keeping what earlier releases stored and offered within reach."""

from collections.abc import Callable
from dataclasses import field, fields
from importlib import import_module
from typing import Any, TypeVar

Value = TypeVar("Value")


def added(before: Value) -> Value:
    """Declares a config field that an earlier release lacked. Its default, `before`, is what that release did.

    At that value the field stays out of a run's hash, so finished runs are still found, and a result that lacks the
    field opens with it. A method that wants another value by default says so in `defaults`.
    """
    return field(default=before, kw_only=True, metadata={"added": True})


def as_before(config: Any) -> set[str]:
    """The names of this dataclass's `added` fields that still have their first value."""
    return {
        each.name
        for each in fields(config)
        if each.metadata.get("added") and getattr(config, each.name) == each.default
    }


def moved(module: str, to: str, *names: str) -> Callable[[str], Any]:
    """A `__getattr__` for `module` that finds released `names` in the module `to`, which may import `module`."""

    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(to), name)

    return find
