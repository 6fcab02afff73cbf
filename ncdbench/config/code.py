"""A digest of a plugin's code, so that an edited plugin is run again."""

import inspect
import sys
from pathlib import Path
from types import CodeType
from typing import Any

from ncdbench import files

LIBRARIES = ("ncdbench", "torch", "typing", "abc", "builtins")


def code_digest(plugin: Any) -> str | None:
    """Covers its package's files and, since a notebook has none, the code as it is loaded. None for our own."""
    parts = [part for part in getattr(plugin, "__mro__", [plugin]) if _package(part) not in LIBRARIES]
    if not parts:
        return None
    sources = [path.read_bytes().hex() for package in sorted(set(map(_package, parts))) for path in _files(package)]
    return files.digest([sources, [_described(part, _package(part), set()) for part in parts]])


def _package(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def _files(package: str) -> list[Path]:
    """A script counts by its loaded code alone: most of its lines are not the plugin's."""
    module = sys.modules.get(package) if package != "__main__" else None
    if hasattr(module, "__path__"):
        return sorted(path for folder in getattr(module, "__path__", []) for path in Path(folder).rglob("*.py"))
    return [Path(file)] if (file := getattr(module, "__file__", None)) and Path(file).is_file() else []


def _described(thing: Any, package: str, seen: set[int]) -> Any:
    """Plain values and code, with the helpers and constants that the code names."""
    thing = getattr(thing, "__func__", getattr(thing, "fget", thing))
    if isinstance(thing, bool | int | float | str | bytes):
        return repr(thing)
    if isinstance(thing, tuple | frozenset):
        parts = [_described(part, package, seen) for part in thing]
        return parts if isinstance(thing, tuple) else sorted(parts, key=repr)
    if isinstance(thing, CodeType):
        return [thing.co_code.hex(), thing.co_names, _described(thing.co_consts, package, seen)]
    if _package(thing) != package or id(thing) in seen:
        return None
    seen.add(id(thing))
    named: dict[str, Any] = {}
    if inspect.isclass(thing):
        named = {name: value for name, value in vars(thing).items() if not name.startswith("__") or callable(value)}
    elif inspect.isfunction(function := inspect.unwrap(thing)):
        used = inspect.getclosurevars(function)
        named = {"code": function.__code__, "defaults": function.__defaults__, **used.globals, **used.nonlocals}
    return {name: _described(value, package, seen) for name, value in sorted(named.items())}
