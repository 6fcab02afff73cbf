"""What the options ask of a method, checked before any data is fetched."""

from dataclasses import dataclass
from typing import Any, Literal

from ncdbench.config.options import RunOptions
from ncdbench.config.resolve import given_values, method_of
from ncdbench.data.names_file import listed_names
from ncdbench.errors import UserError
from ncdbench.methods.base import Method
from ncdbench.plugins import ESTIMATORS


@dataclass(frozen=True)
class Request:
    options: RunOptions
    name: str  # of the method
    kind: type[Method]
    values: dict[str, Any]  # of --set, --epochs and --pretrain-epochs
    k: int | Literal["auto"] | None
    estimator: str | None
    names: tuple[str, ...] = ()  # of --names


def resolve_request(
    options: RunOptions, method: str | type[Method] | None = None, k: object = None, estimator: str | None = None
) -> Request:
    """A command that runs no method gives none."""
    name, kind = method_of(method) if method else ("", Method)
    estimator = estimator and ESTIMATORS.check(estimator)
    listed = getattr(options, "names", None)
    names = () if listed is None else tuple(listed_names(listed))
    return Request(options, name, kind, given_values(options, kind), _count(k), estimator, names)


def _count(k: object) -> int | Literal["auto"] | None:
    if k is None:
        return None
    if str(k).lower() == "auto":
        return "auto"
    if not str(k).isdecimal():
        raise UserError(f"--k takes the number of all classes, known and novel, or 'auto', not '{k}'.")
    return int(str(k))
