from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ncdbench

RunFolder = Annotated[Path, Argument(metavar="RUN", help="The folder of a finished run.")]
Labels = Annotated[Path | None, Option(metavar="FILE", help="The labels file. [default: the run's]")]
Root = Annotated[Path | None, Option(metavar="DIR", help="Where the images are, if they have moved.")]


def review(
    run: RunFolder,
    labels: Labels = None,
    root: Root = None,
    port: Annotated[int, Option(help="[default: a free one]", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Name, check and correct a run's clusters in the browser.

    \b
    Example:
      ncdbench review runs/photos/refine-1a2b3c4d5e
    """
    ncdbench.review(run, labels=labels, root=root, port=port, browser=browser)
