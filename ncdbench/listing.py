"""What can be named on the command line."""

from collections.abc import Callable
from typing import Any

from ncdbench.data.registry import list_data
from ncdbench.errors import unknown
from ncdbench.models.catalogue import list_backbones
from ncdbench.plugins import ESTIMATORS, METHODS
from ncdbench.records.citations import CITATIONS
from ncdbench.sweeping.catalogue import list_plans


def _methods() -> list[dict[str, Any]]:
    listed = []
    for entry in METHODS.listing():
        paper: dict[str, Any] = dict(CITATIONS.get(entry["name"], {}))
        listed.append(
            entry
            | {"display_name": paper.get("name", entry["name"]), "year": paper.get("year"), "url": paper.get("url")}
        )
    return listed


KINDS: dict[str, Callable[[], list[dict[str, Any]]]] = {
    "methods": _methods,
    "data": list_data,
    "backbones": list_backbones,
    "estimators": ESTIMATORS.listing,
    "plans": list_plans,
}


def list_names(kind: str | None = None) -> list[dict[str, Any]]:
    """Objects with a `kind`, a `name` and a `description`, for one of `KINDS` or for all."""
    if kind is not None and kind.lower() not in KINDS:
        raise unknown("list", kind, KINDS)
    return [{"kind": each, **entry} for each in ([kind.lower()] if kind else KINDS) for entry in KINDS[each]()]
