from pathlib import Path
from typing import Annotated

from typer import Option

import ncdbench
from ncdbench.cli.review import Labels, Root, RunFolder

KINDS = "links|copies|fiftyone|label-studio|onnx"


def export(
    run: RunFolder,
    to: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier export.")],
    kind: Annotated[str, Option("--as", metavar=KINDS, help="What to write.")] = "links",
    labels: Labels = None,
    root: Root = None,
) -> None:
    """Write the collection out, exactly as the review page shows it.

    \b
    Example:
      ncdbench export runs/photos/refine-1a2b3c4d5e --to sorted --as copies
    """
    photos = ncdbench.export(run, to, kind=kind, labels=labels, root=root)
    print(f"Exported {'a classifier of ' * (kind.lower() == 'onnx')}{photos:,} photos: {to}")
