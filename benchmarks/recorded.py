"""The committed results: `keep` replaces them with new runs, and `check` holds new runs against them.

python -m benchmarks.recorded keep|check RUNS RECORDED
"""

import json
import shutil
import statistics
import sys
from collections import defaultdict
from pathlib import Path

HEADLINE = {"ncd": "task-aware/acc", "gcd": "gcd/all"}
LEAST_TOLERANCE = 0.05


def keep(runs: Path, recorded: Path) -> None:
    for data in {path.parents[1] for path in runs.glob("*/*/result.json")}:
        shutil.rmtree(recorded / data.name, ignore_errors=True)
        for path in data.glob("*/result.json"):
            target = recorded / path.relative_to(runs)
            target.parent.mkdir(parents=True)
            shutil.copyfile(path, target)


def accuracies(folder: Path) -> dict[str, list[float]]:
    found = defaultdict(list)
    for path in sorted(folder.glob("*/*/result.json")):
        result = json.loads(path.read_bytes())
        row = " ".join(result[key] for key in ("data", "setting", "method", "variant")).strip()
        found[row].append(result["metrics"][HEADLINE[result["setting"]]])
    return found


def check(runs: Path, recorded: Path) -> None:
    """Fails when an accuracy is 5 points, and 3 standard deviations, below the recorded mean."""
    before, now = accuracies(recorded), accuracies(runs)
    failures = [] if now else [f"no result in {runs}"]
    for row, values in now.items():
        if row not in before:
            failures.append(f"{row} has no recorded accuracy")
            continue
        spread = statistics.stdev(before[row]) if len(before[row]) > 1 else 0
        least = statistics.mean(before[row]) - max(LEAST_TOLERANCE, 3 * spread)
        print(f"{row}: {statistics.mean(values):.1%}, at least {least:.1%} required")
        if statistics.mean(values) < least:
            failures.append(f"{row} has dropped")
    if failures:
        sys.exit("; ".join(failures))


if __name__ == "__main__":
    {"keep": keep, "check": check}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
