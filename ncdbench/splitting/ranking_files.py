"""A ranking of partitions as CSV and as a plot."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ncdbench import files
from ncdbench.splitting.similarity import Ranking


def write_ranking(ranking: Ranking, name: str, folder: Path) -> list[Path]:
    ranks = range(len(ranking.distances))
    table = pd.DataFrame(
        {
            "rank": ranks,
            "distance": ranking.distances.round(9) + 0.0,  # + 0.0 turns -0.0 into 0.0
            "split": [" ".join(level for level, at in ranking.chosen.items() if at == rank) for rank in ranks],
            "novel": ["; ".join(ranking.side(rank, novel=True)) for rank in ranks],
        }
    )
    csv, plot = folder / f"{name}-ranking.csv", folder / f"{name}-ranking.png"
    files.write_csv(csv, table)

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(ranking.distances, color="0.4")
    for level, rank in ranking.chosen.items():
        axes.plot(rank, ranking.distances[rank], "o", label=f"{level}: {ranking.distances[rank]:.4f}")
    axes.set(xlabel="partition, by rank", ylabel="distance from novel to known names")
    axes.legend(frameon=False)
    with files.atomic(plot) as partial:
        figure.savefig(partial, format="png", dpi=150)
    return [csv, plot]
