"""The names of clusters that nobody has named."""

from collections.abc import Sequence


def numbered_names(known_classes: Sequence[str], classes: int) -> list[str]:
    """The known classes, then novel-000 and so on."""
    # A cluster of an earlier run may have become a known class under its old name.
    taken = {name.casefold() for name in known_classes}
    free = [name for number in range(classes) if (name := f"novel-{number:03d}") not in taken]
    return [*known_classes, *free][:classes]
