"""The data of a finished run, as it lies on the disk today."""

from pathlib import Path

from ncdbench import files
from ncdbench.data.table import Table
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.draw import draw
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.relabel import beneath
from ncdbench.splitting.sources import resolve


def data_of(run: RunFolder, root: str | Path | None = None) -> tuple[Definition, Table]:
    """The run's own split file names the data; a user's folder is looked for where it lay."""
    if run.origin.data is None:
        raise UserError("This run's data was in a program's memory. Save it to a file, and run discover on that.")
    data, source = Path(run.origin.data), run.split["source"]
    where: str | Path | None = None if source else run.origin.root
    if source and data.exists():
        where = data.parent if data.name == source else data
    where = root or where
    return resolve(str(run.split_file), None, "gcd", files.data_root(where) if where else None, True)


def drawn_today(definition: Definition, table: Table) -> DrawnSplit:
    """Without the labels that were laid on top, and whichever photos have come or gone."""
    return draw(beneath(definition).changed(), table)
