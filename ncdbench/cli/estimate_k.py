from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ncdbench
from ncdbench.cli.run_options import AsJson, Data, Estimator, print_record, with_run_options


@with_run_options
def estimate_k(
    data: Data,
    estimator: Estimator = None,
    features: Annotated[
        str | None, Option(metavar="backbone|pretrained", help="[default: the backbone's, if it has weights]")
    ] = None,
    min_k: Annotated[
        int | None, Option(help="The fewest classes in all. [default: the known ones and one more]")
    ] = None,
    max_k: Annotated[int | None, Option(help="The most classes in all. [default: 1000]")] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Estimate how many classes the images hold.

    \b
    Example:
      ncdbench estimate-k --data cub --estimator brent --max-k 400
    """
    record = ncdbench.estimate_k(data, estimator=estimator, features=features, min_k=min_k, max_k=max_k, **options)
    spread = f" (range {record['low']} to {record['high']})" if record["low"] else ""
    lines = [
        f"{record['classes']} classes{spread}, {record['novel']} of them novel",
        f"Score curve: {Path(record['run']) / 'curve.csv'} and curve.png",
    ]
    print_record(record, as_json, lines)
