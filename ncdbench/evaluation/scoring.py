"""The only code that opens a split's hidden labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.stats import binomtest

from ncdbench.clustering.matching import matched_confusion
from ncdbench.evaluation import protocols
from ncdbench.inputs.dataset import Dataset
from ncdbench.splitting.drawn import DrawnSplit


@dataclass(frozen=True)
class Scorer:
    """Scores predictions for the images at these places in the split's `unlabelled` and `test` lists."""

    split: DrawnSplit
    pile_places: np.ndarray
    test_places: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(dataset.split, dataset.pile_places, dataset.test.places)

    def metrics(self, pile: np.ndarray, test: np.ndarray | None, sides: dict[str, np.ndarray]) -> dict[str, float]:
        """`sides` are the pile's clusters by heads that do not predict."""
        if self.split.truth is None:
            return {}
        known = len(self.split.definition["known_classes"])
        truth = self.split.truth.unlabelled[self.pile_places]

        def of_pile(clusters: np.ndarray) -> dict[str, float]:
            if self.split.definition["setting"] == "gcd":
                return protocols.gcd(truth, clusters, known)
            return protocols.task_aware(truth, clusters)

        metrics = of_pile(pile)
        if test is not None:
            metrics |= protocols.task_agnostic(self.split.truth.test[self.test_places], test, known)
        heads = []
        for side, clusters in sides.items():
            scores = {key.split("/")[1]: value for key, value in of_pile(clusters).items()}
            if side.startswith("head-") and "acc" in scores:
                heads.append(scores["acc"])
            else:
                metrics |= {f"{side}/{name}": value for name, value in scores.items()}
        return metrics | ({"task-aware/acc-mean-of-heads": float(np.mean(heads))} if heads else {})

    def interval(self, metrics: dict[str, float]) -> dict[str, Any]:
        """Wilson's 95% interval of the main accuracy, for the luck of which images were held out."""
        metric, images = "gcd/all" if "gcd/all" in metrics else "task-aware/acc", len(self.pile_places)
        low, high = binomtest(round(metrics[metric] * images), images).proportion_ci(method="wilson")
        return {"metric": metric, "images": images, "low": float(low), "high": float(high)}

    def for_figures(self, pile: np.ndarray) -> dict[str, Any]:
        """The truth as `inspect` shows it, once a run is over."""
        if self.split.truth is None:
            return {}
        truth = self.split.truth.unlabelled[self.pile_places]
        names = self.split.definition["known_classes"] + self.split.definition["novel_classes"]
        return {"truth": truth, "class_names": names, "confusion": matched_confusion(truth, pile)}


def all_labels(split: DrawnSplit) -> np.ndarray:
    """Every image's class name, for a file that stands in for the data. Empty in a pile without true classes."""
    classes = np.full(len(split.images.names), -1)
    classes[split.labelled] = split.labels
    if split.truth:
        classes[split.unlabelled], classes[split.test] = split.truth.unlabelled, split.truth.test
    return np.array([*split.definition["known_classes"], *split.definition["novel_classes"], ""], str)[classes]
