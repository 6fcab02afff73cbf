"""Errors that the command line reports without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the input. The message gives the cause and the fix; the exit status is 2."""


class TrainingError(Exception):
    """A run that cannot go on, such as one whose loss is not finite. The exit status is 1."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> UserError:
    """The error for a misspelt name, pointing to the nearest valid one."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f" Valid: {', '.join(names)}." if 0 < len(names) <= 40 else ""
    return UserError(f"Unknown {kind} '{name}'.{hint}{choices}")
