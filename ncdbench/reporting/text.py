"""Tables for a terminal and for Markdown."""

import io
import re
import shutil
import textwrap
from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from ncdbench.reporting.table import Entry, Table

GAP = 3  # between a terminal's columns


def terminal(tables: list[Table], *, styled: bool) -> str:
    """Data sets that do not fit side by side continue below. A figure is never cut."""
    width = shutil.get_terminal_size((120, 24)).columns
    output = io.StringIO()
    console = Console(
        file=output, width=100_000, force_terminal=styled, color_system="standard" if styled else None
    )
    for table in tables:
        console.print(Text(table.title, "bold"))
        console.print(Text(textwrap.fill(table.recipe, width)))
        for data in _side_by_side(table, width):
            console.print(_grid(table, data))
        for note in table.notes:
            console.print(Text(textwrap.fill(note, width, subsequent_indent="  "), "dim"))
        console.print()
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _side_by_side(table: Table, width: int) -> Iterator[list[str]]:
    room = width - max(cell_len(label) for label in ["Method", *(row.label for row in table.rows)]) - GAP - 1
    block: list[str] = []
    used = 0
    for data in table.data:
        needed = 0
        for heading in table.headings:
            texts = [
                _header(table, data, heading),
                *(row.entries.get((data, heading), "") for row in table.rows),
            ]
            needed += GAP + max(cell_len(line) for text in texts for line in str(text).split("\n"))
        if block and used + needed > room:
            yield block
            block, used = [], 0
        block.append(data)
        used += needed
    yield block


def _header(table: Table, data: str, heading: str) -> str:
    return f"{data if heading == table.headings[0] else ''}\n{heading}"


def _grid(table: Table, data: list[str]) -> Grid:
    columns = [(name, heading) for name in data for heading in table.headings]
    grid = Grid(box=box.HORIZONTALS)
    grid.add_column("Method")
    for column in columns:
        grid.add_column(Text(_header(table, *column)))
    for section in table.sections:
        for row in section:
            entries = [row.entries.get(column) for column in columns]
            if any(entries):
                texts = [Text(str(entry or "-"), "bold" if entry and entry.best else "") for entry in entries]
                grid.add_row(Text(row.label), *texts)
        grid.add_section()
    return grid


def markdown(tables: list[Table], pictures: dict[str, str]) -> str:
    """`pictures` maps a caption to the file that holds it."""
    blocks = []
    for table in tables:
        columns = [(data, heading) for data in table.data for heading in table.headings]
        lines = [
            ["Method", *(_escape(f"{data} {heading}") for data, heading in columns)],
            [":--", *["--:"] * len(columns)],
            *([_escape(row.label), *(_figure(row.entries.get(at)) for at in columns)] for row in table.rows),
        ]
        blocks += [
            f"### {_escape(table.title)}",
            _escape(table.recipe),
            "\n".join(f"| {' | '.join(line)} |" for line in lines),
            "\n".join(f"- {_escape(note)}" for note in table.notes),
        ]
    blocks += [f"![{_escape(caption)}]({address})" for caption, address in pictures.items()]
    return "\n\n".join(blocks) + "\n"


def _figure(entry: Entry | None) -> str:
    if entry is None:
        return "-"
    return f"**{entry.value}**{str(entry).removeprefix(entry.value)}" if entry.best else str(entry)


def _escape(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
