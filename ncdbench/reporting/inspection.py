"""The page of `ncdbench inspect`."""

from pathlib import Path

import numpy as np

from ncdbench.errors import UserError
from ncdbench.files import write_csv, write_text
from ncdbench.records.stages import Result
from ncdbench.reporting.cells import Score
from ncdbench.reporting.class_errors import class_errors
from ncdbench.reporting.gallery import cards, thumbnails
from ncdbench.reporting.inspected import InspectedRun
from ncdbench.reporting.pages import page
from ncdbench.reporting.papers import HEADINGS, TITLES, scale
from ncdbench.reporting.run_figures import draw_run
from ncdbench.reporting.table import Entry


def write_inspection(inspected: InspectedRun, folder: Path) -> Path:
    """Writes the self-contained page, classes.csv and each figure as PNG and PDF into `folder`. Returns the page."""
    result = inspected.result
    shown = cards(inspected)
    pictures = draw_run(inspected)
    errors = class_errors(inspected)
    html = page(
        "inspection.html",
        seen=inspected,
        result=result,
        scores=_scores(result),
        cards=shown,
        empty=_empty_novel_clusters(inspected),
        thumbnails=thumbnails(inspected, shown),
        pictures=pictures,
        errors=[] if errors is None else errors.to_dict("records"),
    )
    path = folder / "inspection.html"
    try:
        write_text(path, html)
        if errors is not None:
            write_csv(folder / "classes.csv", errors)
        for picture in pictures:
            picture.save(folder)
    except OSError as error:
        raise UserError(f"Cannot write into {folder}: {error.strerror}. Choose another --out.") from error
    return path


def _scores(result: Result) -> dict[str, dict[str, str]]:
    scores = {
        TITLES[protocol]: {
            heading: str(Entry.of(Score(result.metrics[key] * scale(heading)), heading))
            for key, heading in headings.items()
            if key in result.metrics
        }
        for protocol, headings in HEADINGS.items()
    }
    return {title: values for title, values in scores.items() if values}


def _empty_novel_clusters(seen: InspectedRun) -> list[str]:
    novel = np.arange(len(seen.known_classes), len(seen.cluster_names))
    return [seen.cluster_names[cluster] for cluster in np.setdiff1d(novel, seen.clusters)]
