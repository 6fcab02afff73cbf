"""The estimators against the true class count, over three seeds, and what `--k auto` costs `refine`.

python -m benchmarks.class_count [DATA...]
"""

import statistics
import sys
from typing import Any

import ncdbench

SEEDS = (0, 1, 2)
OUT = "runs/class-count"


def row(data: str, estimator: str, **case: Any) -> None:
    found = [ncdbench.estimate_k(data, estimator=estimator, seed=seed, out=OUT, **case) for seed in SEEDS]
    counts = [f"{each['classes']} ({each['low']}-{each['high']})" if each["low"] else each["classes"] for each in found]
    print(data, estimator, case, counts, f"{statistics.mean(each['seconds'] for each in found):.1f} s", flush=True)


def accuracy(data: str, setting: str, k: str | None) -> float:
    runs = [ncdbench.discover(data, "refine", setting=setting, k=k, seed=seed, out=OUT) for seed in SEEDS]
    return statistics.mean(run["metrics"]["gcd/all" if setting == "gcd" else "task-aware/acc"] for run in runs)


if __name__ == "__main__":
    for data in sys.argv[1:] or ["birds100", "cifar100-mini", "digits"]:
        row(data, "brent", setting="gcd")
        for setting in ("gcd", "ncd"):
            row(data, "merge", setting=setting)
            if data != "digits":
                row(data, "merge", setting=setting, known=20)
                row(data, "merge", setting=setting, imbalance=10)
                print(
                    data,
                    setting,
                    f"true {accuracy(data, setting, None):.1%}, auto {accuracy(data, setting, 'auto'):.1%}",
                )
