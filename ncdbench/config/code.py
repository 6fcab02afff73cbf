"""A digest of a plugin's code and of all that it imports, so that an edited plugin is run again."""

import ast
import dis
import inspect
import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial, partialmethod
from importlib.util import find_spec
from pathlib import Path, PurePath
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import xxhash

from ncdbench import files

# A result records the versions of these. As for the built-in methods, an upgrade of one repeats no run.
LIBRARIES = {"ncdbench", "torch", "torchvision", "timm", "numpy", "scipy", "sklearn", "pandas", "PIL", "pydantic"}
SUFFIXES = {".py", ".so", ".pyd", ".json", ".toml", ".yaml", ".yml"}  # code, and the settings that it may read
NAMESPACES = (ModuleType, Namespace, SimpleNamespace)
IMPORTERS = {"import_module", "__import__"}


def code_digest(plugin: Any) -> str | None:
    """Covers the files and, since a notebook has none and a module may be stale, the code as it is loaded.

    None for the built-in methods and estimators.
    """
    parts = [part for part in getattr(plugin, "__mro__", [plugin]) if not _is_library(_package(part))]
    if not parts:
        return None
    walk = _Walk(set(map(_package, parts)))
    loaded = [walk.describe(part) for part in parts]
    return files.digest([loaded, walk.file_digests()])


class _Walk:
    """Follows a plugin into the user's code. Another installed package counts by its files, and is not followed."""

    def __init__(self, own: set[str]) -> None:
        self.own, self.packages = own, set(own)
        self.seen: dict[int, Any] = {}

    def _follows(self, package: str) -> bool:
        if _is_library(package):
            return False
        self.packages.add(package)
        installed = any({"site-packages", "dist-packages"} & set(place.parts) for place in _places(package))
        return package in self.own or not installed

    def describe(self, thing: Any, used: tuple[str, ...] = ()) -> Any:
        """Plain values and code, with what the code names. Of a namespace, only the `used` names count."""
        thing = getattr(thing, "__func__", getattr(thing, "fget", thing))
        thing = thing.func if isinstance(thing, cached_property) else thing
        if isinstance(thing, bool | int | float | str | bytes | range | slice | PurePath):
            return repr(thing)
        if isinstance(thing, tuple):
            return [self.describe(part) for part in thing]
        if isinstance(thing, CodeType):
            for step in dis.get_instructions(thing):
                if step.opname == "IMPORT_NAME":
                    self._follows(step.argval.partition(".")[0])
            if IMPORTERS & set(thing.co_names):
                for name in filter(_may_be_a_module, thing.co_consts):
                    self._follows(name.partition(".")[0])
            return [thing.co_code.hex(), thing.co_names, self.describe(thing.co_consts)]
        key = hash((id(thing), used)) if isinstance(thing, NAMESPACES) else id(thing)
        if key in self.seen:
            return None
        self.seen[key] = thing  # held, so that its id goes to nothing else
        # A library's wrapper holds the user's code or settings.
        if isinstance(thing, partial | partialmethod):
            return self.describe((thing.func, thing.args, thing.keywords))
        if isinstance(thing, Namespace | SimpleNamespace):
            return self._members(thing, used)
        if isinstance(thing, list | dict):
            return [self.describe(part) for part in (thing.items() if isinstance(thing, dict) else thing)]
        if isinstance(thing, set | frozenset):
            return sorted(map(self.describe, thing), key=repr)
        if _package(thing) in ("numpy", "torch") and hasattr(thing, "tolist") and not callable(thing):
            return xxhash.xxh3_64_hexdigest(repr(thing.tolist()).encode())
        return self._members(thing, used) if self._follows(_package(thing)) else None

    def _members(self, thing: Any, used: tuple[str, ...]) -> dict[str, Any]:
        named = dict(getattr(thing, "__dict__", {}))
        if isinstance(thing, NAMESPACES):
            named = {name: named[name] for name in used if name in named}
        elif inspect.isclass(thing):
            named = {name: value for name, value in named.items() if not name.startswith("__") or callable(value)}
            named["bases"] = thing.__bases__
        elif inspect.isfunction(function := inspect.unwrap(thing)):
            used = tuple(_names(function.__code__))
            named = {name: function.__globals__[name] for name in used if name in function.__globals__}
            named |= inspect.getclosurevars(function).nonlocals
            named |= {"code": function.__code__, "defaults": (function.__defaults__, function.__kwdefaults__)}
        else:
            named["class"] = type(thing)
        return {name: self.describe(value, used) for name, value in sorted(named.items())}

    def file_digests(self) -> dict[str, list[str]]:
        digests: dict[str, list[str]] = {}
        while waiting := self.packages - digests.keys():
            package = waiting.pop()
            paths = [path for place in _places(package) for path in _files(place)]
            digests[package] = [xxhash.xxh3_64_hexdigest(path.read_bytes()) for path in paths]
            for path in paths if self._follows(package) else []:
                for imported in _imports(path.read_bytes()) if path.suffix == ".py" else []:
                    self._follows(imported)
        return {package: found for package, found in digests.items() if found}


def _package(thing: Any) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", type(thing).__module__)
    return str(name).partition(".")[0]


def _is_library(package: str) -> bool:
    return not package or package in LIBRARIES or package in sys.stdlib_module_names


def _may_be_a_module(text: Any) -> bool:
    return isinstance(text, str) and all(map(str.isidentifier, text.split(".")))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _places(package: str) -> list[Path]:
    """A script counts by its loaded code alone: most of its lines are not the plugin's."""
    try:
        spec = None if package == "__main__" else find_spec(package)
    except ValueError:  # a module that was made in memory
        return []
    if spec is None:
        return []
    return [Path(place) for place in spec.submodule_search_locations or filter(None, [spec.origin])]


def _files(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    elif place.is_dir() and not (place / files.OUTPUT_MARK).exists():
        for path in sorted(place.iterdir()):
            if path.suffix in SUFFIXES or (path.name.isidentifier() and path.is_dir() and not path.is_symlink()):
                yield from _files(path)


@lru_cache(maxsize=1024)
def _imports(source: bytes) -> set[str]:
    """The packages that a file imports, also inside functions."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    for call in (node for node in nodes if isinstance(node, ast.Call) and node.args):
        if ast.unparse(call.func).rpartition(".")[2] in IMPORTERS:
            names += filter(_may_be_a_module, [getattr(call.args[0], "value", "")])
    return {name.partition(".")[0] for name in names}
