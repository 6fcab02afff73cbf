"""The released path of `clustering.matching`."""

from ncdbench.clustering.matching import cluster_accuracy, matched_confusion, matched_correctly

__all__ = ["cluster_accuracy", "matched_confusion", "matched_correctly"]
