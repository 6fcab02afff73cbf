"""Dataclass fields as the keywords of a function, so that an option is declared in one place."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import field
from typing import Any, ParamSpec, TypeVar

from ncdbench.errors import UserError, unknown

Keywords = ParamSpec("Keywords")
Options = TypeVar("Options")
Value = TypeVar("Value")
SCALARS = (bool, int, float, bool | None, int | None, float | None)


class UnknownKeyword(UserError, TypeError):
    """Also a TypeError, which is what Python raises for one."""


def option(default: Value, help: str, metavar: str | None = None) -> Value:
    """A field with the words that `--help` shows for it."""
    return field(default=default, metadata={"help": help, "metavar": metavar})


def called_with(
    options: Callable[Keywords, Options],
) -> Callable[[Callable[[Options], Value]], Callable[Keywords, Value]]:
    """Turns a function of one dataclass into a function of its fields, for callers, editors and type checkers."""
    signature = inspect.signature(options)

    def decorate(function: Callable[[Options], Value]) -> Callable[Keywords, Value]:
        @functools.wraps(function)
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Value:
            for name in keywords.keys() - signature.parameters.keys():
                raise UnknownKeyword(str(unknown(f"option of {function.__name__}", name, signature.parameters)))
            return function(options(*arguments, **keywords))

        call.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
        call.__signature__ = signature.replace(return_annotation=function.__annotations__["return"])  # type: ignore[attr-defined]
        return call

    return decorate


@functools.cache
def typed(function: Callable[..., Value]) -> Callable[..., Value]:
    """Takes numbers and switches also as text, as they come from a form or the environment, and refuses others."""
    from pydantic import TypeAdapter, ValidationError  # here, to keep --help quick

    signature = inspect.signature(function)

    def converted(name: str, value: Any) -> Any:
        kind = signature.parameters[name].annotation if name in signature.parameters else None
        try:
            return TypeAdapter(kind).validate_python(value) if kind in SCALARS else value
        except ValidationError as error:
            raise UserError(f"{name} cannot be {value!r:.80}. {error.errors()[0]['msg']}.") from error

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Value:
        names = [name for name, each in signature.parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
        leading = [*map(converted, names, arguments), *arguments[len(names) :]]
        return function(*leading, **{name: converted(name, value) for name, value in keywords.items()})

    return call
