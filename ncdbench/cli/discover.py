from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ncdbench
from ncdbench.cli.run_options import AsJson, Data, Estimator, print_record, with_run_options


@with_run_options
def discover(
    data: Data,
    method: Annotated[str, Option(help="See `list methods`.")] = "refine",
    k: Annotated[
        str | None,
        Option("--k", metavar="N|auto", help="All classes, known and novel. [default: the true count, else auto]"),
    ] = None,
    estimator: Estimator = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Link the images into one folder for each cluster.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find the new classes among the unlabelled images.

    Fetches the data, makes the split and pretrains when those are missing. A finished run is not repeated,
    and an interrupted one resumes.

    \b
    Examples:
      ncdbench discover --data photos --export clusters
      ncdbench discover --data cub --method ours-akt --set beta=0.5
    """
    result = ncdbench.discover(data, method, k=k, estimator=estimator, export=export, **options)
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
