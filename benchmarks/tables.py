"""Writes the tables of results in the README and the docs from the records in leaderboards/results.

    python -m benchmarks.tables

A table stands between the lines `<!-- table: NAME -->` and `<!-- end of table -->`. `TABLES` has the names.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import pandas as pd

from benchmarks.paired import mean_and_margin
from benchmarks.recorded import accuracy, scored_results
from ncdbench.files import write_text
from ncdbench.records.stages import HEADLINES, PROTOCOL_OF, Result
from ncdbench.reporting.cells import Cell, group
from ncdbench.reporting.papers import HEADINGS
from ncdbench.reporting.published import published_means
from ncdbench.reporting.report import report
from ncdbench.reporting.table import Entry
from ncdbench.reporting.text import markdown_table, table_body

ROOT = Path(__file__).parents[1]
MARKED = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end of table -->)", re.DOTALL)
IN_WORDS = {
    "baseline": "its baseline",
    "cars-values": "its paper's values for Cars",
    "gentle": "pretrained at 0.001",
    "plain-tree": "with `size_power=1`",
}
CHANGES = {
    "none": "None",
    "baseline": "No transfer: Table 12's baseline",
    "nmi-loss": "No adapter: its row nMI",
    "nmi-loss+adapter": "No channel selection: its row nMI + AL",
    "adapter-first": "The adapter learns first",
    "pile-alone": "The unsupervised loss on the pile alone",
    "shuffled": "A shuffled sampler, not a balanced one",
    "literal-weights": "Equation 1's weights, read literally",
    "entropy-4": "An entropy weight of 4",
    "fp32": "The trunk in fp32",
    "mixed-precision": "Mixed precision",
}
Name = tuple[str, str]  # a method and its variant
AKT, BASELINE, SIMGCD, UNO = ("ours-akt", ""), ("ours-akt", "baseline"), ("simgcd", ""), ("uno", "")
CLAIMS = [
    ("gcd", AKT, BASELINE),
    ("gcd", AKT, SIMGCD),
    *(("ncd", (method, ""), UNO) for method in ("ours-class", "iic", "crkd")),
]


@cache
def _cells(plan: str) -> list[Cell]:
    results = scored_results(ROOT / "leaderboards" / "results" / f"{plan}.jsonl")
    return group({Path(str(line)): result for line, result in enumerate(results)})[0]


def _rows(plan: str, setting: str, keep: Callable[[Cell], bool] = lambda cell: True) -> dict[Name, list[Cell]]:
    """Each method's cells, one for each data set; the best method first."""
    rows: dict[Name, list[Cell]] = {}
    for cell in sorted(_cells(plan), key=lambda cell: cell.column.data):
        if cell.conditions.setting == setting and keep(cell):
            rows.setdefault((cell.variant.method, cell.runs[0].variant), []).append(cell)
    for name, cells in rows.items():
        if len({cell.column.data for cell in cells}) < len(cells):
            raise SystemExit(f"{plan}.jsonl has runs of {_label(name)} that cannot be averaged. Run the plan afresh.")
    return dict(sorted(rows.items(), key=lambda row: -_mean(row[1])))


def _is_given_the_count(cell: Cell) -> bool:
    return cell.conditions.count_source == "true"


def _mean(cells: Iterable[Cell]) -> float:
    return fmean(fmean(map(accuracy, cell.runs)) for cell in cells)


def _label(name: Name) -> str:
    method, variant = name
    return f"`{method}`" + (f", {IN_WORDS.get(variant, variant)}" if variant else "")


def _score(cell: Cell, key: str, heading: str) -> str:
    score = cell.score(key, heading)
    return str(Entry.of(score, heading)) if score else ""


def _published(cell: Cell) -> float | None:
    """A tuned run meets its method's figure."""
    protocol = PROTOCOL_OF[cell.conditions.setting]
    means = published_means(protocol, cell.column.data, HEADINGS[protocol][HEADLINES[protocol]])
    return means.get(cell.variant) or means.get(cell.variant._replace(overrides=""))


def _hours(cell: Cell) -> str:
    return f"{cell.seconds / 3600:.1f}" if cell.seconds >= 360 else "under 0.1"


def _headline(plan: str, setting: str, methods: list[str] | None = None) -> list[list[str]]:
    return [
        [_label(name), f"{_mean([cell]):.1f}", str(_published(cell) or ""), _hours(cell)]
        for name, (cell,) in _rows(plan, setting, _is_given_the_count).items()
        if methods is None or name[0] in methods
    ]


def headline_cifar100() -> str:
    return markdown_table(["Method", "Measured", "Published", "Hours"], _headline("cifar100", "gcd"))


def headline_cars() -> str:
    shown = {
        "gcd": ["hyp-simgcd", "cms", "ours-akt", "simgcd", "refine"],
        "ncd": ["iic", "ours-class", "uno", "refine"],
    }
    rows = [[setting.upper(), *row] for setting in shown for row in _headline("cars", setting, shown[setting])]
    return markdown_table(["Setting", "Method", "Measured", "Published", "Hours"], rows, words=2)


def headline_quick() -> str:
    rows = [
        [setting.upper(), _label(name), f"{_mean(cells):.1f}", f"{fmean(cell.seconds for cell in cells):.0f}"]
        for setting in ("gcd", "ncd")
        for place, (name, cells) in enumerate(_rows("leaderboard", setting, _is_ranked).items())
        if place < 3 or name[0] == "kmeans"
    ]
    return markdown_table(["Setting", "Method", "Mean of 8 data sets", "Seconds a run"], rows, words=2)


def _is_ranked(cell: Cell) -> bool:
    return not cell.runs[0].sees_class_names


def full_size(plan: str, setting: str) -> str:
    headings = HEADINGS[PROTOCOL_OF[setting]]
    rows = [
        [
            _label(name),
            *(_score(cell, *column) for column in headings.items()),
            *(str(len(cell.runs)), _hours(cell), str(_published(cell) or "")),
        ]
        for name, (cell,) in _rows(plan, setting, _is_given_the_count).items()
    ]
    return markdown_table(["Method", *headings.values(), "Seeds", "Hours", "Published"], rows)


def cifar100_adapter() -> str:
    (cell,) = _rows("cifar100", "gcd", _is_given_the_count)[AKT]
    heads = {"gcd": "The student, which predicts", "adapter": "The adapter"}
    headings = list(HEADINGS["gcd"].values())
    rows = [
        [name, *(_score(cell, f"{head}/{each.lower()}", each) for each in headings)] for head, name in heads.items()
    ]
    return markdown_table(["Head of `ours-akt`", *headings], rows)


def _change(run: Result) -> str:
    """A run without a variant's name is labelled by the plan's common values."""
    if run.recipe.precision == "fp32":
        return "fp32"
    return "none" if "=" in run.variant else run.variant


def akt_copy() -> str:
    """Each change against the plain `ours-akt` with as many views, and that against the fewest views."""
    runs = pd.DataFrame(
        {
            "views": run.recipe.views,
            "change": _change(run),
            "seed": run.seed,
            **{heading: 100 * run.metrics[key] for key, heading in HEADINGS["gcd"].items()},
            "novel outputs": 100 * sum(run.sizes[run.split.known :]) / sum(run.sizes),
        }
        for run in scored_results(ROOT / "leaderboards" / "results" / "akt-copy.jsonl")
    ).set_index(["views", "change", "seed"])
    groups, rows = dict(list(runs.groupby(level=[0, 1]))), []
    for views, change in sorted(groups, key=lambda key: (key[0], [*CHANGES].index(key[1]))):
        own, other = groups[views, change], groups[min(groups)[0] if change == "none" else views, "none"]
        gaps = own["All"].droplevel([0, 1]) - other["All"].droplevel([0, 1])
        means = [f"{mean:.1f}" for mean in own.mean()]
        rows.append([str(views), CHANGES[change], *means, "" if own is other else mean_and_margin(gaps)])
    return markdown_table(["Views", "Change", *HEADINGS["gcd"].values(), "In novel outputs", "Gain"], rows, words=2)


def cifar100_counts() -> str:
    rows = [
        [
            f"`{run.k.estimator}`",
            str(run.k.classes),
            *(_score(cell, *column) for column in HEADINGS["gcd"].items()),
            f"{run.stage_seconds['estimate']:.0f}",
        ]
        for cell in sorted(_cells("cifar100"), key=lambda cell: cell.runs[0].k.classes)
        if (run := cell.runs[0]).k.source == "estimated"
    ]
    return markdown_table(["Estimator", "Classes", *HEADINGS["gcd"].values(), "Seconds to count"], rows)


def domains(plan: str, setting: str, keep: Callable[[Cell], bool] = lambda cell: True) -> str:
    found = _rows(plan, setting, keep)
    data = sorted({cell.runs[0].split.base_name for cells in found.values() for cell in cells})
    rows = []
    for name, cells in found.items():
        means = {cell.runs[0].split.base_name: f"{_mean([cell]):.1f}" for cell in cells}
        label = _label(name) + ("" if _is_ranked(cells[0]) else ", told the novel classes' names")
        mean = f"{_mean(cells):.1f}" if len(cells) == len(data) else ""
        rows.append([label, mean, *(means.get(each, "") for each in data), f"{fmean(c.seconds for c in cells):.0f}"])
    return markdown_table(["Method", "Mean", *data, "Seconds"], rows)


def _gaps(plan: str, setting: str, winner: Name, loser: Name) -> pd.Series:
    """In points, for each data set and seed that both ran on."""
    rows = _rows(plan, setting)
    one, other = (
        pd.Series({(run.data, run.seed): accuracy(run) for cell in rows[name] for run in cell.runs})
        for name in (winner, loser)
    )
    return (one - other).dropna()


def cars_claims() -> str:
    rows = []
    for setting, winner, loser in CLAIMS:
        if len(gaps := _gaps("cars", setting, winner, loser)) > 1:
            one, other = (_published(_rows("cars", setting)[name][0]) or 0 for name in (winner, loser))
            rows.append([_label(winner), _label(loser), mean_and_margin(gaps), str(len(gaps)), f"{one - other:+.1f}"])
    return markdown_table(["Method", "Against", "Measured gain", "Seeds", "Published gain"], rows, words=2)


def quick_claims() -> str:
    rows = []
    for setting, winner, loser in CLAIMS:
        gaps = _gaps("leaderboard", setting, winner, loser).groupby(level=0).mean()
        ends = [f"{gaps[data]:+.1f}, {data}" for data in (gaps.idxmax(), gaps.idxmin())]
        rows.append([_label(winner), _label(loser), mean_and_margin(gaps), *ends])
    return markdown_table(["Method", "Against", "Gain", "Largest", "Smallest"], rows, words=2)


def continual() -> str:
    headings = HEADINGS["continual"]
    cells = sorted(_cells("continual"), key=lambda cell: (cell.runs[0].split.known, -_mean([cell])))
    rows = [
        [
            str(cell.runs[0].split.known),
            f"`{cell.variant.method}`" + (f", {epochs} epochs" if (epochs := cell.runs[0].config["epochs"]) else ""),
            *(_score(cell, *column) for column in headings.items()),
        ]
        for cell in cells
    ]
    return markdown_table(["Known classes", "Method", *headings.values()], rows, words=2)


def open_track(data: str) -> str:
    """The plan's runs, and no others, as `ncdbench report --open-track` has them."""
    made = report(ROOT / "leaderboards" / "results" / "open.jsonl", open_track=True, data=[data])
    return "\n\n".join(block for table in made.tables for block in table_body(table))


TABLES: dict[str, Callable[[], str]] = {
    "headline-cifar100": headline_cifar100,
    "headline-cars": headline_cars,
    "headline-quick": headline_quick,
    "cars-gcd": partial(full_size, "cars", "gcd"),
    "cars-ncd": partial(full_size, "cars", "ncd"),
    "cars-claims": cars_claims,
    "akt-copy": akt_copy,
    "cifar100": partial(full_size, "cifar100", "gcd"),
    "cifar100-adapter": cifar100_adapter,
    "cifar100-counts": cifar100_counts,
    "continual": continual,
    "open-cars": partial(open_track, "cars196"),
    "open-cifar100": partial(open_track, "cifar100-80"),
    "quick-gcd": partial(domains, "leaderboard", "gcd"),
    "quick-ncd": partial(domains, "leaderboard", "ncd"),
    "quick-claims": quick_claims,
    "quick-long-tail": partial(domains, "long-tail", "gcd", _is_given_the_count),
}


def pages() -> list[Path]:
    return [ROOT / "README.md", ROOT / "leaderboards" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def with_tables(text: str) -> str:
    if text.count("<!-- table:") != len(MARKED.findall(text)):
        raise SystemExit("A `<!-- table: NAME -->` lacks its `<!-- end of table -->`, or is not a line of its own.")
    return MARKED.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n\n{found[3]}", text)


if __name__ == "__main__":
    for page in pages():
        old = page.read_text("utf-8")
        if (new := with_tables(old)) != old:
            write_text(page, new)
            print(page.relative_to(ROOT))
