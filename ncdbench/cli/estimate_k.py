from pathlib import Path
from typing import Any

import ncdbench
from ncdbench.cli.run_options import print_record, with_options
from ncdbench.config.options import EstimateOptions


@with_options(EstimateOptions)
def estimate_k(options: dict[str, Any], as_json: bool) -> None:
    """Estimate how many classes the images hold.

    \b
    Example:
      ncdbench estimate-k --data cub --estimator brent --max-k 400
    """
    record = ncdbench.estimate_k(**options)
    spread = f" (range {record['low']} to {record['high']})" if record["low"] else ""
    lines = [
        f"{record['classes']} classes{spread}, {record['novel']} of them novel",
        f"Score curve: {Path(record['run']) / 'curve.csv'} and curve.png",
    ]
    print_record(record, as_json, lines)
