"""What one choice is worth: differences in points between runs that are otherwise alike, with 95% t intervals.

python -m benchmarks.paired RUNS recipe.precision fp32
python -m benchmarks.paired RUNS variant middle --by method
"""

import argparse
from pathlib import Path

import pandas as pd
from scipy import stats

from benchmarks.recorded import accuracy, scored_results

KEYS = ["data", "setting", "method", "variant", "seed", "k.source", "recipe.precision", "recipe.views"]


def read_results(runs: Path) -> pd.DataFrame:
    results = scored_results(runs)
    choices = pd.json_normalize([result.model_dump() for result in results])[KEYS].astype(str)
    return choices.assign(accuracy=list(map(accuracy, results)))


def mean_and_margin(gaps: pd.Series) -> str:
    return f"{gaps.mean():+.1f} ± {stats.t.ppf(0.975, len(gaps) - 1) * gaps.sem():.1f}"


def interval(gaps: pd.Series) -> str:
    gaps = gaps.dropna()
    if len(gaps) < 2:
        return f"{gaps.mean():+.1f} (1)" if len(gaps) else ""
    return f"{mean_and_margin(gaps)} ({len(gaps)})"


def differences(results: pd.DataFrame, choice: str, reference: str, by: str) -> pd.DataFrame:
    """A column for each other value of `choice`, and a row for each of `by`. The number of pairs is in brackets."""
    scores = results.pivot(index=[key for key in KEYS if key != choice], columns=choice, values="accuracy")
    gaps = scores.drop(columns=reference).sub(scores[reference], axis=0).dropna(how="all").dropna(axis=1, how="all")
    table = gaps.groupby(by).agg(interval)
    table.loc["all pairs"] = gaps.agg(interval)
    table.loc["the rows' means"] = gaps.groupby(by).mean().agg(interval)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path, help="a folder of runs, or a JSON Lines file of their results")
    parser.add_argument("choice", choices=KEYS)
    parser.add_argument("reference", help="the value of the choice that the others are held against")
    parser.add_argument("--by", choices=KEYS, default="data")
    options = parser.parse_args()
    print(differences(read_results(options.runs), options.choice, options.reference, options.by).to_string())


if __name__ == "__main__":
    main()
