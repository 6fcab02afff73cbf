"""Scoring a run. No other package may open a split's hidden labels, which `make lint` checks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest

from ncdbench.clustering.matching import matched_confusion, matched_correctly
from ncdbench.evaluation import protocols
from ncdbench.inputs.dataset import Dataset
from ncdbench.splitting.drawn import DrawnSplit
from ncdbench.splitting.reveal import reveal


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]  # empty for a pile without true classes
    interval: dict[str, Any] | None = None  # of a validation's main accuracy


def score(dataset: Dataset, clusters: np.ndarray, test: np.ndarray | None, sides: dict[str, np.ndarray]) -> Scores:
    """`clusters` are those of all training rows, and `sides` the pile's by heads that do not predict."""
    if dataset.split.truth is None:
        return Scores({})
    hidden, known = reveal(dataset.split.truth), len(dataset.known_classes)
    truth = hidden.unlabelled[dataset.pile_places]

    def of_pile(found: np.ndarray) -> dict[str, float]:
        if dataset.definition["setting"] == "gcd":
            return protocols.gcd(truth, found, known)
        return protocols.task_aware(truth, found)

    metrics = of_pile(clusters[dataset.labels.numpy() < 0])
    if test is not None:
        metrics |= protocols.task_agnostic(hidden.test[dataset.test.places], test, known)
    heads = []
    for side, found in sides.items():
        scores = {key.split("/")[1]: value for key, value in of_pile(found).items()}
        if side.startswith("head-") and "acc" in scores:
            heads.append(scores["acc"])
        else:
            metrics |= {f"{side}/{name}": value for name, value in scores.items()}
    metrics |= {"task-aware/acc-mean-of-heads": float(np.mean(heads))} if heads else {}
    return Scores(metrics, _interval(metrics, len(truth)) if dataset.definition["validation"] else None)


def _interval(metrics: dict[str, float], images: int) -> dict[str, Any]:
    """Wilson's 95% interval of the main accuracy, for the luck of which images were held out."""
    metric = "gcd/all" if "gcd/all" in metrics else "task-aware/acc"
    low, high = binomtest(round(metrics[metric] * images), images).proportion_ci(method="wilson")
    return {"metric": metric, "images": images, "low": float(low), "high": float(high)}


def truth_for_figures(dataset: Dataset, pile: np.ndarray) -> dict[str, Any]:
    """The truth as `inspect` shows it, once a run is over."""
    if dataset.split.truth is None:
        return {}
    truth = reveal(dataset.split.truth).unlabelled[dataset.pile_places]
    names = dataset.known_classes + dataset.definition["novel_classes"]
    matched = {"confusion": matched_confusion(truth, pile), "correct": matched_correctly(truth, pile)}
    return {"truth": truth, "class_names": names, **matched}


def all_labels(split: DrawnSplit) -> np.ndarray:
    """Every image's class name, for a file that stands in for the data. Empty in a pile without true classes."""
    classes = np.full(len(split.images.names), -1)
    classes[split.labelled] = split.labels
    if split.truth:
        classes[split.unlabelled], classes[split.test] = reveal(split.truth)
    return np.array([*split.definition["known_classes"], *split.definition["novel_classes"], ""], str)[classes]
