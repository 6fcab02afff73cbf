"""One line for each method over all data sets: which is best, at what cost, and whether that is more than noise."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

from ncdbench.reporting.leads import SIGNIFICANCE
from ncdbench.reporting.table import Entry, Row, Table

HEADLINES = {"gcd": ("gcd/all", "All"), "task-aware": ("task-aware/acc", "ACC")}
NOTE = (
    "Mean and mean rank are over the data sets shown, for methods that ran on all. Cost is the mean time of one run's "
    "training and prediction. “Behind” means below the first row by a paired t-test over data sets and seeds, at the "
    "5% level; “level” that the difference may be noise. Every figure is from the last epoch."
)


@dataclass
class Standing:
    row: Row
    entries: list[Entry | None]
    mean: float | None = None
    rank: float | None = None
    seconds: float | None = None
    verdict: str = ""


@dataclass
class Overview:
    table: Table
    heading: str
    data: list[str]
    standings: list[Standing]  # the best first; those without a rank last

    @property
    def title(self) -> str:
        return f"{self.table.title}: {self.heading} across {len(self.data)} data sets"

    @property
    def notes(self) -> list[str]:
        return [NOTE, *(note for note in self.table.notes if note.startswith(("*", "§")))]


def overviews(tables: list[Table]) -> list[Overview]:
    comparisons = [table for table in tables if table.protocol in HEADLINES and ": variants of " not in table.title]
    return sorted(filter(None, map(_overview, comparisons)), key=lambda each: each.table.protocol)


def _overview(table: Table) -> Overview | None:
    key, heading = HEADLINES[table.protocol]
    rows = [row for row in table.rows if row.source == "measured"]
    # A data set that few methods ran on would leave most without a mean.
    data = [name for name in table.data if 2 * sum((name, heading) in row.entries for row in rows) > len(rows)]
    standings = [Standing(row, [row.entries.get((name, heading)) for name in data]) for row in rows]
    complete = [each for each in standings if all(each.entries)]
    ranked = [each for each in complete if each.row.is_ranked]
    if len(data) < 2 or len(ranked) < 2:
        return None
    for each in complete:
        each.mean = fmean(entry.score.mean for entry in each.entries if entry)
        each.seconds = fmean(each.row.cells[name].seconds for name in data)
    ranked.sort(key=lambda each: -(each.mean or 0))
    scores = pd.DataFrame([[entry.score.mean for entry in each.entries if entry] for each in ranked])
    runs = [
        {(name, run.seed): run.metrics[key] for name in data for run in each.row.cells[name].runs if key in run.metrics}
        for each in ranked
    ]
    for each, rank, own in zip(ranked, scores.rank(ascending=False).mean(axis=1), runs, strict=True):
        each.rank, each.verdict = rank, "best" if own is runs[0] else _verdict(runs[0], own)
    return Overview(
        table, heading, data, ranked + [each for each in standings if each.rank is None and any(each.entries)]
    )


def _verdict(best: dict[tuple[str, int], float], other: dict[tuple[str, int], float]) -> str:
    pairs = np.array([(best[run], other[run]) for run in best if run in other])
    if len(pairs) < 2:
        return "untested"
    gaps = pairs[:, 0] - pairs[:, 1]
    is_clear = np.ptp(gaps) < 1e-9 or ttest_rel(*pairs.T).pvalue < SIGNIFICANCE  # equal gaps have no noise to test
    return "behind" if is_clear and gaps.mean() > 0 else "level"
