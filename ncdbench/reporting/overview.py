"""One line for each method of a comparison: which is best, at what cost, and whether that is more than noise."""

from dataclasses import dataclass
from math import inf
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

from ncdbench.records.stages import HEADLINES, PROTOCOL_OF
from ncdbench.reporting.leads import SIGNIFICANCE
from ncdbench.reporting.papers import HEADINGS
from ncdbench.reporting.table import BACKBONE, Entry, Row, Table

BUDGETS = 10, 60, 600, 3600, 36_000, inf  # seconds for one run
NOTE = (
    "Mean and mean rank are over the data sets shown, for methods that ran on all. Cost is the mean time of one run's "
    "training and prediction. “Behind” means below the first row by a paired t-test at the 5% level, over the data "
    "sets or, where there is one, over its seeds; “level” that the difference may be noise; “untested” that the two "
    "share fewer than two seeds. Every figure is from the last epoch."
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
        return f"{self.table.caption}: ranked by {self.heading}"

    @property
    def notes(self) -> list[str]:
        return [NOTE, *(note for note in self.table.notes if note.startswith(("*", "§")))]

    @property
    def ranked(self) -> list[Standing]:
        return [each for each in self.standings if each.rank]

    @property
    def by_budget(self) -> list[Standing]:
        """The best method within each budget, the quickest first."""
        best = [next((each for each in self.ranked if (each.seconds or 0) <= most), None) for most in BUDGETS]
        return [each for each in reversed(self.ranked) if any(each is chosen for chosen in best)]

    @property
    def certainty(self) -> str:
        verdicts = [each.verdict for each in self.ranked[1:]]
        if "untested" in verdicts:
            return "There are too few seeds to test the lead."
        if "level" in verdicts:
            return f"The lead over {verdicts.count('level')} of the others may be noise."
        return "The lead is more than noise."


def overviews(tables: list[Table]) -> list[Overview]:
    """Methods on different backbones get no common ranking."""
    comparisons = [
        t for t in tables if t.protocol in PROTOCOL_OF.values() and t.compares_methods and BACKBONE not in t.tags
    ]
    return sorted(filter(None, map(_overview, comparisons)), key=lambda each: each.table.protocol)


def _overview(table: Table) -> Overview | None:
    key = HEADLINES[table.protocol]
    heading = HEADINGS[table.protocol][key]
    rows = [row for row in table.rows if row.source == "measured"]
    # A data set that few methods ran on would leave most without a mean.
    data = [name for name in table.data if 2 * sum((name, heading) in row.entries for row in rows) > len(rows)]
    standings = [Standing(row, [row.entries.get((name, heading)) for name in data]) for row in rows]
    complete = [each for each in standings if all(each.entries)]
    ranked = [each for each in complete if each.row.is_ranked]
    if not data or len(ranked) < 2:
        return None
    for each in complete:
        each.mean = fmean(entry.score.mean for entry in each.entries if entry)
        each.seconds = fmean(each.row.cells[name].seconds for name in data)
    ranked.sort(key=lambda each: -(each.mean or 0))
    scores = pd.DataFrame([[entry.score.mean for entry in each.entries if entry] for each in ranked])
    # Seeds of one data set are not independent trials of how a method does across data sets.
    trials = [
        dict(own)
        if data[1:]
        else {run.seed: run.metrics[key] for run in each.row.cells[data[0]].runs if key in run.metrics}
        for each, (_, own) in zip(ranked, scores.iterrows(), strict=True)
    ]
    for each, rank, own in zip(ranked, scores.rank(ascending=False).mean(axis=1), trials, strict=True):
        each.rank, each.verdict = rank, "best" if own is trials[0] else _verdict(trials[0], own)
    return Overview(
        table, heading, data, ranked + [each for each in standings if each.rank is None and any(each.entries)]
    )


def _verdict(best: dict[int, float], other: dict[int, float]) -> str:
    pairs = np.array([(best[trial], other[trial]) for trial in best if trial in other])
    if len(pairs) < 2:
        return "untested"
    gaps = pairs[:, 0] - pairs[:, 1]
    is_clear = np.ptp(gaps) < 1e-9 or ttest_rel(*pairs.T).pvalue < SIGNIFICANCE  # equal gaps have no noise to test
    return "behind" if is_clear and gaps.mean() > 0 else "level"
