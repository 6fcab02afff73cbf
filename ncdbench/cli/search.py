import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ncdbench
from ncdbench.cli.review import Labels, Root, RunFolder
from ncdbench.cli.run_options import AsJson


def search(
    run: RunFolder,
    query: Annotated[list[str], Argument(metavar="WORDS|IMAGE", help="What the photos show, or a picture like them.")],
    count: Annotated[int, Option(metavar="N", help="How many photos to list.")] = 20,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Add them to a labels file, to fill in.")] = None,
    labels: Labels = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Find photos by words or by a picture, best first.

    \b
    Examples:
      ncdbench search runs/photos/refine-1a2b3c4d5e "a red tractor"
      ncdbench search runs/photos/refine-1a2b3c4d5e tractor.jpg --count 50 --out tractors.csv
    """
    from ncdbench.console import note

    found = ncdbench.search(run, " ".join(query), count, out=out, labels=labels, root=root).to_dict("records")
    width = max((len(row["name"]) for row in found), default=0)
    lines = [f"{row['score']:6.3f}  {row['name']:<{width}}  {row['image']}" for row in found]
    print(json.dumps(found, indent=1) if as_json else "\n".join(lines))
    if out:
        note(f"Fill in the column label of {out}, and give it to discover as --labels.")
