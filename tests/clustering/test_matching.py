from itertools import permutations

import numpy as np
import pytest

from ncdbench.clustering.matching import cluster_accuracy, matched_confusion
from ncdbench.evaluation import protocols


@pytest.mark.parametrize("clusters", [1, 2, 4, 6])
def test_accuracy_is_that_of_the_best_of_all_matchings(clusters):
    random = np.random.default_rng(clusters)
    truth, found = random.integers(4, size=60), random.integers(clusters, size=60)
    best = max((np.array(cluster_of)[truth] == found).mean() for cluster_of in permutations(range(6), 4))
    assert cluster_accuracy(truth, found) == pytest.approx(best)
    confusion = matched_confusion(truth, found)
    assert confusion.shape == (4, clusters) and confusion.trace() == round(60 * best)


def test_gcd_makes_one_matching_for_known_and_novel_classes():
    scores = protocols.gcd(np.array([0, 0, 0, 1, 1]), np.zeros(5, int), known=1)
    assert scores == {"gcd/all": 0.6, "gcd/known": 1, "gcd/novel": 0}


def test_tied_matchings_score_alike_however_the_clusters_are_numbered():
    random = np.random.default_rng(0)
    truth, found = random.integers(5, size=12), random.integers(4, size=12)
    scores = {str(protocols.gcd(truth, np.array(order)[found], 2)) for order in permutations(range(4))}
    assert len(scores) == 1


def test_task_agnostic_pins_known_classes_and_weighs_by_images():
    truth, found = np.array([0, 0, 0, 1, 2, 3]), np.array([1, 1, 0, 0, 0, 2])
    assert protocols.task_agnostic(truth, found, known=2) == {
        "task-agnostic/lab": 0.25,
        "task-agnostic/unlab": 1,
        "task-agnostic/all": 0.5,
    }
