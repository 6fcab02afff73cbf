"""Tables for a terminal and for Markdown."""

import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from ncdbench.reporting.overview import Overview
from ncdbench.reporting.table import Entry, Table, duration

GAP = 2  # between a terminal's columns
Widths = dict[tuple[str, str], int]  # by data set and heading


def terminal(tables: list[Table], *, styled: bool) -> str:
    """Data sets that do not fit side by side continue below. A figure is never cut.

    Laid out here because rich's tables took longer than all the rest of a report of 10,000 results.
    """
    width = shutil.get_terminal_size((120, 24)).columns
    lines = []
    for table in tables:
        lines += [_bold(table.title, styled), textwrap.fill(table.recipe, width)]
        indent = GAP + max(cell_len(label) for label in ["Method", *(row.label for row in table.rows)])
        for widths in _side_by_side(table, width - indent):
            lines += _block(table, indent, widths, styled)
        lines += [*(textwrap.fill(note, width, subsequent_indent="  ") for note in table.notes), ""]
    return "\n".join(line.rstrip() for line in lines)


def _side_by_side(table: Table, room: int) -> Iterator[Widths]:
    block: Widths = {}
    for data in table.data:
        widths = {}
        for heading in table.headings:
            texts = [heading, *(str(row.entries.get((data, heading), "")) for row in table.rows)]
            widths[data, heading] = GAP + max(map(len, texts))
        # A long name widens the last of its columns.
        widths[data, table.headings[-1]] += max(0, GAP + cell_len(data) - sum(widths.values()))
        if block and sum((block | widths).values()) - GAP > room:
            yield block
            block = {}
        block |= widths
    yield block


def _block(table: Table, indent: int, widths: Widths, styled: bool) -> Iterator[str]:
    spans = {data: sum(widths[data, heading] for heading in table.headings) for data, _ in widths}
    rule = "─" * (indent + sum(widths.values()) - GAP)
    yield rule
    yield " " * indent + "".join(_pad(data, span) for data, span in spans.items())
    yield _pad("Method", indent) + "".join(_pad(heading, width) for (_, heading), width in widths.items())
    for section in table.sections:
        if rows := [row for row in section if widths.keys() & row.entries]:
            yield rule
        for row in rows:
            line = _pad(row.label, indent)
            for column, width in widths.items():
                entry = row.entries.get(column)
                line += _bold(str(entry or "-").ljust(width), styled and bool(entry and entry.best))
            yield line
    yield rule


def _pad(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _bold(text: str, wanted: bool) -> str:
    return f"\x1b[1m{text}\x1b[0m" if wanted else text


def markdown(tables: list[Table], pictures: dict[str, str], overviews: Sequence[Overview] = ()) -> str:
    """`pictures` maps a caption to the file that holds it."""
    blocks = [block for overview in overviews for block in _overview(overview)]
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


def _overview(overview: Overview) -> list[str]:
    lines = [
        ["Method", "Mean", "Rank", "Cost", "Against the best", *map(_escape, overview.data)],
        [":--", "--:", "--:", "--:", ":--", *["--:"] * len(overview.data)],
    ]
    for each in overview.standings:
        mean, rank = ("-" if value is None else f"{value:.1f}" for value in (each.mean, each.rank))
        cost = "-" if each.seconds is None else duration(each.seconds)
        scores = [entry.value + ("" if each.row.is_ranked else entry.mark) if entry else "-" for entry in each.entries]
        lines.append([_escape(each.row.printed), mean, rank, cost, each.verdict or "-", *scores])
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    notes = "\n".join(f"- {_escape(note)}" for note in overview.notes)
    return [f"### {_escape(overview.title)}", _escape(overview.table.recipe), table, notes]


def _figure(entry: Entry | None) -> str:
    if entry is None:
        return "-"
    return f"**{entry.value}**{str(entry).removeprefix(entry.value)}" if entry.best else str(entry)


def _escape(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
