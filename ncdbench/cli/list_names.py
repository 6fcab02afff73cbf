import json
from typing import Annotated

from typer import Argument

import ncdbench
from ncdbench.cli.run_options import AsJson


def list_names(
    kind: Annotated[str | None, Argument(metavar="[methods|data|backbones|estimators|plans]")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what can be named: methods, data, backbones, estimators, plans.

    \b
    Example:
      ncdbench list methods
    """
    from rich.console import Console
    from rich.table import Table

    entries = ncdbench.list_names(kind)
    if as_json:
        print(json.dumps(entries, indent=1))
        return
    for title in dict.fromkeys(entry["kind"] for entry in entries):
        table = Table(title.capitalize(), "", box=None)
        table.columns[0].no_wrap = True
        for entry in entries:
            if entry["kind"] == title:
                paper = f"\n{entry['display_name']}, {entry['year']}: {entry['url']}" if entry.get("url") else ""
                table.add_row(entry["name"], entry["description"] + paper)
        Console(markup=False).print(table, "")
