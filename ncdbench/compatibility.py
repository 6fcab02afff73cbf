"""Keeping what earlier releases stored within reach as configs grow."""

from dataclasses import field, fields
from typing import Any, TypeVar

Value = TypeVar("Value")


def added(before: Value) -> Value:
    """Declares a config field that an earlier release lacked. Its default, `before`, is what that release did.

    At that value the field stays out of a run's hash, so finished runs are still found, and a result that lacks the
    field opens with it. A method that wants another value by default says so in `defaults`.
    """
    return field(default=before, metadata={"added": True})


def as_before(config: Any) -> set[str]:
    """The names of this dataclass's `added` fields that still have their first value."""
    return {
        each.name
        for each in fields(config)
        if each.metadata.get("added") and getattr(config, each.name) == each.default
    }
