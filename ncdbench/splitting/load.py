"""The split that a run uses."""

from pathlib import Path

from ncdbench.console import note
from ncdbench.data.table import Table
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.draw import draw
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.options import Options, vary
from ncdbench.splitting.relabel import beneath, with_recorded_labels
from ncdbench.splitting.sources import resolve_table


def split_of_table(
    table: Table,
    name: str = "data",
    *,
    setting: str | None = None,
    default_setting: str = "gcd",
    known: int | str | Path | None = None,
    labelled_fraction: float | None = None,
    imbalance: float | None = None,
    validate: bool = False,
    no_labels: bool = False,
) -> DrawnSplit:
    """Draws the split of a table in memory. `name` names the split and its runs' folder. Opens no picture."""
    options = Options(setting, known, labelled_fraction, imbalance, validate, no_labels=no_labels)
    return draw_variant(*resolve_table(table, name, setting, default_setting, no_labels=no_labels), options)


def draw_variant(definition: Definition, table: Table, options: Options) -> DrawnSplit:
    original = beneath(definition)
    variant = vary(original, options)
    if variant is not original and original.counts:
        draw(original, table)  # a variant has no digest of its own, so the original vouches for the data
    if table.row_order == "sorted" and variant.labelled_fraction < 1:
        note("This copy has lost the archive's row order, so its labelled images differ from the literature's.")
    split = draw(variant, table)
    return split if options.no_labels else with_recorded_labels(split, definition.made)
