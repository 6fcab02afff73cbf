"""Refine as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from ncdbench.class_names import label_text, tidy_labels
from ncdbench.clustering.automatic import sort_features
from ncdbench.clustering.directions import lift_of, lifted
from ncdbench.clustering.refine import BEST, Steps
from ncdbench.losses.basics import unit


class RefineClustering(ClusterMixin, BaseEstimator):
    """Clusters features around the classes of the labelled rows, and finds new classes among the others.

    `n_clusters` counts all classes, known and novel, or is "auto". In `y`, -1, None, NaN and "" mark a row without a
    label. After `fit` there are `labels_`, `n_clusters_`, `confidence_` and `classes_`: cluster i below
    `len(classes_)` is the known class `classes_[i]`. If more classes are known than `n_clusters`, none is novel.
    """

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = "auto",
        *,
        neighbours: int = BEST.neighbours,
        shrinkage: float = BEST.shrinkage,
        size_power: float = BEST.size_power,
        random_state: int = 0,
    ) -> None:
        self.n_clusters, self.neighbours, self.shrinkage = n_clusters, neighbours, shrinkage
        self.size_power, self.random_state = size_power, random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        self._check_parameters()
        rows = validate_data(self, X, dtype=[np.float32, np.float64])
        labels = self._coded(y, rows)
        classes = None if isinstance(self.n_clusters, str) else int(self.n_clusters)
        if classes and classes > len(rows):
            raise ValueError(f"n_samples={len(rows)} should be >= n_clusters={classes}.")
        self._lift = lift_of(rows)
        steps = Steps(shrinkage=self.shrinkage, neighbours=self.neighbours, size_power=self.size_power)
        found = sort_features(self._directions(rows), labels, classes, steps, seed=self.random_state or 0)
        self._model, self.n_clusters_ = found.model, len(found.model.centres)
        self.labels_, self.confidence_ = found.clusters.numpy(), found.confidence.numpy()
        return self

    def fit_predict(self, X: ArrayLike, y: ArrayLike | None = None, **_: Any) -> np.ndarray:
        """Unlike that of other clusterers, it passes `y` on."""
        return self.fit(X, y).labels_

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=[np.float32, np.float64], reset=False)
        return self._model.predict(self._directions(rows))[0].numpy()

    def _check_parameters(self) -> None:
        valid = {
            "n_clusters": self.n_clusters == "auto" or (isinstance(self.n_clusters, Integral) and self.n_clusters >= 1),
            "neighbours": isinstance(self.neighbours, Integral) and self.neighbours >= 0,
            "shrinkage": isinstance(self.shrinkage, Real) and 0 < self.shrinkage <= 1,
            "size_power": isinstance(self.size_power, Real) and 0 <= self.size_power <= 1,
        }
        for name in (name for name, is_valid in valid.items() if not is_valid):
            raise ValueError(
                f"{name} cannot be {getattr(self, name)!r}. n_clusters is 1 or more, or 'auto'; neighbours 0 or more; "
                "shrinkage and size_power lie between 0 and 1."
            )

    def _coded(self, y: ArrayLike | None, rows: np.ndarray) -> torch.Tensor:
        # As objects, since NumPy would turn a NaN among names into the name 'nan'.
        given = np.full(len(rows), -1) if y is None else column_or_1d(np.asarray(y, dtype=object))
        check_consistent_length(rows, given)
        names = np.array(tidy_labels([label_text(label) for label in given]), object)
        shown = names != ""
        are_numbers = all(isinstance(label, Real | np.bool_) for label in given[shown])
        labels = np.full(len(rows), -1)
        values = np.array((given if are_numbers else names)[shown].tolist())
        self.classes_, labels[shown] = np.unique(values, return_inverse=True)
        return torch.from_numpy(labels)

    def _directions(self, rows: np.ndarray) -> torch.Tensor:
        return unit(torch.from_numpy(np.require(lifted(rows, self._lift), np.float32, ["C", "W"])))
