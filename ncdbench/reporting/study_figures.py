"""Drawing parameter studies."""

from functools import partial

from matplotlib.figure import Figure

from ncdbench.reporting.papers import FRACTIONS
from ncdbench.reporting.pictures import Pictures
from ncdbench.reporting.studies import Study

MARKERS = "os^Dv"


def draw_studies(studies: list[Study]) -> Pictures:
    pictures = Pictures()
    for study in studies:
        caption = f"{study.recipe}. Bars are one standard deviation over seeds."
        pictures.draw(study.title, caption, partial(_paint, study))
    return pictures


def _paint(study: Study, figure: Figure) -> None:
    figure.set_size_inches(10, 3.2)
    values = sorted({x for line in study.lines.values() for x, _ in line})
    # Weights are tried over orders of magnitude, often with 0, so those are spaced evenly.
    positive = [x for x in values if x > 0]
    even = bool(positive) and positive[-1] / positive[0] > 20
    place = {x: index if even else x for index, x in enumerate(values)}
    legend = {}
    for axes, (key, heading) in zip(figure.subplots(1, len(study.headings)), study.headings.items(), strict=True):
        for index, (label, line) in enumerate(study.lines.items()):
            scores = [(place[x], score) for x, cell in line if (score := cell.score(key, heading))]
            legend[label] = axes.errorbar(
                [x for x, _ in scores],
                [score.mean for _, score in scores],
                [score.std or 0 for _, score in scores],
                marker=MARKERS[index // 10 % len(MARKERS)],
                markersize=4,
                capsize=2,
            )
        if even or len(values) <= 10:
            axes.set_xticks(list(place.values()), [f"{x:g}" for x in values])
        axes.set(xlabel=study.axis, ylabel=heading if heading in FRACTIONS else f"{heading} (%)")
        axes.grid(alpha=0.25)
    figure.suptitle(study.title)
    figure.legend(legend.values(), legend, loc="outside right center", ncols=1 + len(legend) // 17)
