"""A run's errors for each true class, as numbers."""

import pandas as pd

from ncdbench.reporting.inspected import InspectedRun


def class_errors(seen: InspectedRun) -> pd.DataFrame | None:
    """The worst class first. None without true classes.

    `mistaken_for` is the class of the cluster that took most of the wrong images, or that cluster's own name.
    """
    if seen.truth is None or seen.correct is None:
        return None
    images = pd.DataFrame({"truth": seen.truth, "cluster": seen.clusters, "correct": seen.correct})
    class_of = images[images.correct].groupby("cluster").truth.first()
    rows = []
    for truth, own in images.groupby("truth"):
        wrong = own.cluster[~own.correct].value_counts().sort_index()
        cluster = None if wrong.empty else wrong.idxmax()
        if cluster is None:
            other = ""
        else:
            other = seen.class_names[class_of[cluster]] if cluster in class_of else seen.cluster_names[cluster]
        rows.append(
            {
                "class": seen.class_names[truth],
                "kind": "known" if truth < len(seen.known_classes) else "novel",
                "images": len(own),
                "errors": int(wrong.sum()),
                "accuracy": round(own.correct.mean(), 6),
                "mistaken_for": other,
                "mistaken": max(wrong, default=0),
            }
        )
    return pd.DataFrame(sorted(rows, key=lambda row: row["accuracy"]), dtype=object)
