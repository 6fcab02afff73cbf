"""Writes commands.md and functions.md from the code: `python docs/reference.py`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import ncdbench
from ncdbench.cli import app

NOTICE = "<!-- Written by docs/reference.py. Change the code, and run that again. -->\n"


def commands() -> Iterator[str]:
    yield "# Commands\n\nThis is what `--help` prints. Each command is also [a Python function](functions.md).\n"
    program: Any = typer.main.get_command(app)
    parent = typer.Context(program, info_name="ncdbench", terminal_width=110)
    for name, command in program.commands.items():
        yield f"## {name}\n\n```text\n{command.get_help(typer.Context(command, parent, info_name=name))}\n```\n"


def functions() -> Iterator[str]:
    yield (
        "# Functions\n\nThese are the package's public names. A keyword means what [the option](commands.md) of the "
        "same name means.\n[Python](python.md) has examples.\n"
    )
    for name in sorted(ncdbench.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(ncdbench, name)
        is_error = isinstance(thing, type) and issubclass(thing, Exception)
        call = "" if is_error else f"```python\nncdbench.{name}(\n{''.join(_parameters(thing))})\n```\n\n"
        yield f"## {name}\n\n{call}{inspect.getdoc(thing)}\n"


def _parameters(function: Any) -> Iterator[str]:
    starred = False
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not starred:
            starred = True
            yield "    *,\n"
        yield f"    {str(each.replace(annotation=each.empty)).replace('<factory>', '{}')},\n"


def pages() -> dict[Path, str]:
    return {
        Path(__file__).with_name(f"{page.__name__}.md"): "\n".join([NOTICE, *page()]) for page in (commands, functions)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
