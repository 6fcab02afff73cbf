"""Tables for a terminal and for Markdown."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from itertools import product

import pandas as pd

from ncdbench.reporting.overview import Overview
from ncdbench.reporting.table import Entry, Table, duration

# Stands for a space before bold text while pandas lays a table out, which would count escape codes as letters.
BOLD = "\x01"
BOLD_TEXT = re.compile(rf"({BOLD}+)([^\s{BOLD}]+(?: [^\s{BOLD}]+)*)")


def terminal(tables: list[Table], *, styled: bool) -> str:
    """Data sets that do not fit side by side continue below. A figure is never cut."""
    width = shutil.get_terminal_size((120, 24)).columns
    lines = []
    for table in tables:
        lines += [_bold(table.title, styled), textwrap.fill(table.recipe, width), ""]
        for part in table.parts(_data_sets_that_fit(table, width)):
            lines += [*_laid_out(part, width, styled).splitlines(), ""]
        lines += [*(textwrap.fill(note, width, subsequent_indent="  ") for note in table.notes), ""]
    return "\n".join(line.rstrip() for line in lines)


def _data_sets_that_fit(table: Table, width: int) -> int:
    room = width - max(len(row.label) for row in table.rows)
    room -= sum(3 + max(len(tag), *(len(row.tags.get(tag, "")) for row in table.rows)) for tag in table.tags)
    first, *others = (_widest(table, heading) for heading in table.headings)
    each = max(first, *map(len, table.data)) + sum(others) + 3 * len(table.headings)  # the name is in the first column
    return max(1, (room - 2) // each)


def _widest(table: Table, heading: str) -> int:
    figures = (str(entry) for row in table.rows for at, entry in row.entries.items() if at[1] == heading)
    return max(map(len, [heading, *figures]))


def _laid_out(table: Table, width: int, styled: bool) -> str:
    widths = {heading: _widest(table, heading) for heading in table.headings}

    def text(entry: Entry | None, heading: str) -> str:
        # Padded, since pandas aligns right, and the means should stand under each other with or without a spread.
        return (BOLD if entry and entry.best else " ") + str(entry or "-").ljust(widths[heading])

    frame = table.frame_of(text).rename(columns=lambda heading: heading and 2 * BOLD + heading)
    with pd.option_context("display.unicode.east_asian_width", True):
        lines = frame.to_string(line_width=width - 2, index_names=False, justify="left")
    return BOLD_TEXT.sub(lambda found: " " * len(found[1]) + _bold(found[2], styled), lines)


def _bold(text: str, wanted: bool) -> str:
    return f"\x1b[1m{text}\x1b[0m" if wanted else text


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, words: int = 1) -> str:
    """The first `words` columns are aligned left, and the others, which hold figures, right."""
    alignments = [":--"] * words + ["--:"] * (len(headings) - words)
    return "\n".join(f"| {' | '.join(line)} |" for line in [headings, alignments, *rows])


def markdown(tables: list[Table], pictures: dict[str, str], overviews: Sequence[Overview] = ()) -> str:
    """`pictures` maps a caption to the file that holds it."""
    blocks = [block for overview in overviews if overview.data[1:] for block in _overview(overview)]
    for table in tables:
        blocks += [f"### {_escape(table.caption)}", _escape(table.recipe)]
        blocks += map(_part, table.parts(table.data_sets_a_part))
        blocks.append("\n".join(f"- {_escape(note)}" for note in table.notes))
    blocks += [f"![{_escape(caption)}]({address})" for caption, address in pictures.items()]
    return "\n\n".join(blocks) + "\n"


def _part(table: Table) -> str:
    columns, tags = list(product(table.data, table.headings)), table.tags
    headings = ["Method", *tags, *(f"{data} {heading}" for data, heading in columns)]
    rows = [
        [
            *map(_escape, [row.label, *(row.tags.get(tag, "") for tag in tags)]),
            *(_figure(row.entries.get(at)) for at in columns),
        ]
        for row in table.rows
    ]
    return markdown_table(list(map(_escape, headings)), rows, words=1 + len(tags))


def _overview(overview: Overview) -> list[str]:
    lines = []
    for each in overview.standings:
        mean, rank = ("-" if value is None else f"{value:.1f}" for value in (each.mean, each.rank))
        cost = "-" if each.seconds is None else duration(each.seconds)
        scores = [entry.value + ("" if each.row.is_ranked else entry.mark) if entry else "-" for entry in each.entries]
        lines.append([_escape(each.row.printed), mean, rank, cost, each.verdict or "-", *scores])
    table = markdown_table(["Method", "Mean", "Rank", "Cost", "Against the best", *map(_escape, overview.data)], lines)
    notes = "\n".join(f"- {_escape(note)}" for note in overview.notes)
    return [f"### {_escape(overview.title)}", _escape(overview.table.recipe), table, notes]


def _figure(entry: Entry | None) -> str:
    if entry is None:
        return "-"
    return f"**{entry.value}**{str(entry).removeprefix(entry.value)}" if entry.best else str(entry)


def _escape(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
