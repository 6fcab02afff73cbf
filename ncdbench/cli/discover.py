from pathlib import Path
from typing import Any

import ncdbench
from ncdbench.cli.run_options import print_record, with_options
from ncdbench.runs.options import DiscoverOptions


@with_options(DiscoverOptions, hidden=("variant",))
def discover(options: dict[str, Any], as_json: bool) -> None:
    """Find the new classes among the unlabelled images.

    Fetches the data, makes the split and pretrains when those are missing. A finished run is not repeated,
    and an interrupted one resumes.

    \b
    Examples:
      ncdbench discover --data photos --export clusters
      ncdbench discover --data cub --method ours-akt --set beta=0.5
    """
    result, export = ncdbench.discover(**options), options["export"]
    count, known = result["k"], result["split"]["known"]
    lines = [
        f"{result['method']} on {result['data']}: {count['classes']} classes ({count['source']} count), "
        f"{count['classes'] - known} of them novel",
        *(f"  {name:<30}{100 * value:5.1f}" for name, value in result["metrics"].items()),
        f"Run: {result['run']}",
        f"Predictions: {Path(result['run']) / 'predictions.csv'}",
        *([f"Clusters: {export}"] if export else []),
    ]
    print_record(result, as_json, lines)
