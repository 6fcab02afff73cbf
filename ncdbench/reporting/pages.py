"""Filling the HTML templates. Everything that goes in is escaped."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ncdbench import __version__
from ncdbench.reporting.overview import Overview
from ncdbench.reporting.papers import TITLES
from ncdbench.reporting.table import Table, duration

_templates = Environment(
    loader=PackageLoader("ncdbench.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    duration=duration,
    listed=lambda values, pattern: ", ".join(pattern % item for item in values.items()),
    settings=lambda config: "\n".join(f"{key} = {value}" for key, value in config.items() if key != "seed"),
)


def page(template: str, **values: Any) -> str:
    html = _templates.get_template(template).render(version=__version__, **values)
    # A file name that is not valid Unicode must not make the page invalid too.
    return html.encode(errors="replace").decode() + "\n"


def report_page(tables: list[Table], pictures: Sequence[object], overviews: Sequence[Overview] = ()) -> str:
    # A cell stands in several tables, but its runs are listed once.
    cells = dict.fromkeys(cell for table in tables for row in table.rows for cell in row.cells.values())
    anchors = {cell: f"runs-{index}" for index, cell in enumerate(cells)}
    return page("report.html", tables=tables, pictures=pictures, anchors=anchors, overviews=overviews, titles=TITLES)
