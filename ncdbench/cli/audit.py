import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

import ncdbench
from ncdbench.cli.review import Labels, Root, RunFolder
from ncdbench.cli.run_options import AsJson


def audit(
    run: RunFolder,
    count: Annotated[int | None, Option(metavar="N", help="How many photos to draw. [default: 100]")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Earlier rows stay in it. [default: standard output]")
    ] = None,
    answers: Annotated[Path | None, Option(metavar="FILE.csv", help="That file, with its labels filled in.")] = None,
    seed: Annotated[int | None, Option(help="Makes the draw repeatable.")] = None,
    labels: Labels = None,
    root: Root = None,
    as_json: AsJson = False,
) -> None:
    """Measure how many of the model's names are right, from your answers for a random sample.

    \b
    Example:
      ncdbench audit runs/photos/refine-1a2b3c4d5e --count 100 --out audit.csv
      ncdbench audit runs/photos/refine-1a2b3c4d5e --answers audit.csv
    """
    from ncdbench.files import csv_text

    found = ncdbench.audit(run, count, out=out, answers=answers, seed=seed, labels=labels, root=root)
    if as_json:
        print(json.dumps(found if isinstance(found, dict) else found.to_dict("records"), indent=1))
    elif isinstance(found, dict):
        print("\n".join(found["summary"]))
        for each in found["classes"]:
            figures = f"{each['accuracy']:5.0%}  ({each['low']:.0%} to {each['high']:.0%}, {each['answers']} answers)"
            print(f"  {each['name']:<30}{figures}")
    elif out:
        command = shlex.join(["ncdbench", "audit", str(run), "--answers", str(out)])
        print(f"{len(found)} photos in {out}. Give each its true class as its label, and then run: {command}")
    else:
        print(csv_text(found), end="")
