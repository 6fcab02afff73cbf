"""An ablation as papers print it: a column for each part that is switched on or off."""

from ncdbench.reporting.labels import one_line
from ncdbench.reporting.papers import MAIN_WEIGHT
from ncdbench.reporting.table import TICK, Row


def add_ticks(rows: list[Row]) -> None:
    """A part that is only ever off or at one value gets a tick; any other setting shows its values."""
    runs = [next(iter(row.cells.values())).runs[0] for row in rows]
    for key in dict.fromkeys(key for run in runs for key in run.overrides):
        owners = {run.method for run in runs if key in run.overrides}
        values = [
            run.config.get(key)
            if run.method in owners and run.config.get(MAIN_WEIGHT.get(run.method, "")) != 0
            else None
            for run in runs
        ]
        is_switch = len({str(value) for value in values if value}) <= 1 and not all(values)
        for row, value in zip(rows, values, strict=True):
            shown = (TICK if value else "") if is_switch else "" if value is None else str(value)
            row.tags[one_line(key)] = one_line(shown)
