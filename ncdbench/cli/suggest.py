from pathlib import Path
from typing import Annotated

from typer import Option

import ncdbench
from ncdbench.cli.review import Labels, Root, RunFolder


def suggest(
    run: RunFolder,
    count: Annotated[int, Option(metavar="N", help="How many photos to ask about.")] = 50,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Earlier rows stay in it. [default: standard output]")
    ] = None,
    labels: Labels = None,
    root: Root = None,
) -> None:
    """List the photos that are most worth labelling, each with the model's guess and a link to its picture.

    \b
    Example:
      ncdbench suggest runs/photos/refine-1a2b3c4d5e --count 40 --out ask.csv
      ncdbench discover --data photos --labels ask.csv
    """
    from ncdbench.files import csv_text

    table = ncdbench.suggest(run, count, out=out, labels=labels, root=root)
    done = f"{len(table)} questions in {out}. Fill in the labels, then give discover --labels {out}\n"
    print(done if out else csv_text(table), end="")
