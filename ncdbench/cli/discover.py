import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ncdbench
from ncdbench.cli.run_options import print_record, with_options
from ncdbench.config.options import DiscoverOptions

LISTED = 30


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
    print_record(result, as_json, [*_summary(result), *([f"Exported: {export}"] if export else [])])


def _summary(result: dict[str, Any]) -> Iterator[str]:
    count, folder = result["k"], Path(result["run"])
    spread = f", range {count['low']} to {count['high']}" if count["low"] else ""
    novel = count["classes"] - result["split"]["known"]
    yield (
        f"{result['method']} on {result['data']}: {count['classes']} classes ({count['source']} count{spread}), "
        + (f"{novel} of them novel" if novel else "nothing new")
    )
    yield from (f"  {name:<30}{100 * value:5.1f}" for name, value in result["metrics"].items())
    if interval := result.get("interval"):
        low, high = 100 * interval["low"], 100 * interval["high"]
        yield f"{interval['metric']} is from {interval['images']} images: 95% interval {low:.0f} to {high:.0f}"
    if names := result.get("names"):
        sizes = sorted(zip(names, result["sizes"], strict=True), key=lambda pair: -pair[1])
        listed = ", ".join(f"{name} {size:,}" for name, size in sizes[:LISTED])
        rest = f", and {len(sizes) - LISTED} more of {sizes[-1][1]} to {sizes[LISTED][1]}" if sizes[LISTED:] else ""
        yield f"Sizes in the pile: {listed}{rest}"
        if flags := result["flags"]:
            yield "Flagged: " + ", ".join(f"{number:,} {flag}" for flag, number in flags.items())
        how = "calibrated on held-out labels" if result["calibrated"] else "not calibrated: only its order counts"
        yield f"Confidence is {how}."
    yield f"Run: {folder}"
    yield f"Predictions: {folder / 'predictions.csv'}"
    if names and result["config"]["backbone"] != "features":
        yield f"Name and check the clusters: {shlex.join(['ncdbench', 'review', str(folder)])}"
