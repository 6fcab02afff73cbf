"""The names of `--names`, laid beside a split's classes."""

from collections.abc import Mapping, Sequence
from typing import Any

from ncdbench import files
from ncdbench.console import warn
from ncdbench.splitting.class_list import loose_name


def usable_names(listed: Sequence[str], definition: Mapping[str, Any]) -> tuple[str, ...]:
    """Sorted, and spelt as the known class where there is one. On a benchmark, only those of known classes.

    Leaving out just the novel classes' own names would let their synonyms through.
    """
    known = {loose_name(name): name for name in definition["known_classes"]}
    spelt = {loose_name(name): name for name in reversed(listed)}
    if definition["novel_classes"] and (others := spelt.keys() - known.keys()):
        warn(
            f"This is a benchmark, so only the names of its known classes are used, and {len(others)} others are left "
            "out. To sort these photos by name, without a score, add --no-labels."
        )
        spelt = {key: name for key, name in spelt.items() if key in known}
    return tuple(sorted(known.get(key, name) for key, name in spelt.items()))


def names_digest(names: Sequence[str]) -> str:
    return files.digest(list(names))[:10]
