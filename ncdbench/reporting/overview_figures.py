"""Accuracy against cost, and measured against published figures."""

from functools import partial

from matplotlib.figure import Figure

from ncdbench.reporting.overview import Overview
from ncdbench.reporting.pictures import Pictures
from ncdbench.reporting.published import STANDS_FOR, published_means

Point = tuple[str, float, float]


def draw_overviews(overviews: list[Overview], pictures: Pictures) -> None:
    for overview in overviews:
        table = overview.table
        costs = [(each.row.printed, max(0.1, each.seconds or 0), each.mean or 0) for each in overview.ranked]
        paint = partial(_paint, {"": costs}, "seconds for one run", f"mean {overview.heading} (%)", is_cost=True)
        pictures.draw(f"{table.caption}: accuracy against cost", table.recipe, paint)
        if panels := {_title(name): points for name in overview.data if (points := _pairs(overview, name))}:
            caption = (
                f"Measured with {table.recipe}. Where data or recipe are not the paper's, only the order compares."
            )
            paint = partial(_paint, panels, f"published {overview.heading} (%)", "measured (%)", is_cost=False)
            pictures.draw(f"{table.caption}: measured against published", caption, paint)


def _title(name: str) -> str:
    return f"{name}, against {STANDS_FOR[name]}" if name in STANDS_FOR else name


def _pairs(overview: Overview, name: str) -> list[Point]:
    published = published_means(overview.table.protocol, name, overview.heading)
    return [
        (each.row.printed, published[each.row.variant.plain], entry.score.mean)
        for each in overview.standings
        if each.row.variant.plain in published and (entry := each.row.entries.get((name, overview.heading)))
    ]


def _paint(panels: dict[str, list[Point]], across: str, up: str, figure: Figure, *, is_cost: bool) -> None:
    figure.set_size_inches(6 if is_cost else 4.2 * len(panels), 4.2)
    for axes, (title, points) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        _, xs, ys = zip(*points, strict=True)
        axes.scatter(xs, ys, s=16, zorder=3)
        axes.set(title=title, xlabel=across, ylabel=up, xscale="log" if is_cost else "linear")
        axes.xaxis.set_major_formatter("{x:g}")  # the default of a log scale is a formula, and those are off
        axes.tick_params(which="minor", labelbottom=False)
        axes.margins(0.08)
        axes.grid(alpha=0.25)
        # Names stand in a column at the side, in the order of their points, so that none covers another.
        for place, (name, x, y) in enumerate(sorted(points, key=lambda point: point[2])):
            line = {"arrowstyle": "-", "color": "0.75", "linewidth": 0.5, "relpos": (0, 0.5)}
            beside = 1.03, (place + 0.5) / len(points)
            axes.annotate(name, (x, y), beside, textcoords="axes fraction", va="center", fontsize=8, arrowprops=line)
