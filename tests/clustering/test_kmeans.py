import pytest
import torch
from sklearn.cluster import KMeans

from ncdbench.clustering import neighbours
from ncdbench.clustering.brent import brent
from ncdbench.clustering.estimation import Problem
from ncdbench.clustering.kmeans import kmeans, known_first, lloyd, semi_supervised_kmeans
from ncdbench.clustering.matching import cluster_accuracy
from ncdbench.losses.basics import unit


def planted(classes, each=20, noise=0.05):
    truth = torch.arange(classes * each) % classes
    spread = noise * torch.randn(len(truth), 24, generator=torch.Generator().manual_seed(0))
    return unit(torch.eye(24)[truth] + spread), truth


def test_lloyd_ends_where_scikit_learn_does():
    points, _ = planted(5, noise=0.5)
    ours = lloyd(points, torch.full((100,), -1), points[:5])
    theirs = KMeans(5, init=points[:5].numpy(), n_init=1, tol=0).fit(points.numpy())
    assert ours.assignment.tolist() == theirs.labels_.tolist()
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-5)


def test_kmeans_finds_planted_clusters():
    points, truth = planted(8)
    assert cluster_accuracy(truth.numpy(), kmeans(points, 8).assignment.numpy()) == 1


def test_labelled_points_stay_in_their_class_and_move_its_centre():
    points, truth = planted(5)
    labels = torch.where((truth < 2) & (torch.arange(100) < 50), truth, -1)
    labels[4] = 0  # against the evidence
    found = semi_supervised_kmeans(points, labels, 5)
    assert torch.equal(found.assignment[truth < 2], truth[truth < 2]) and found.assignment[4] == 0
    assert cluster_accuracy(truth.numpy(), found.assignment.numpy()) == 0.99
    torch.testing.assert_close(found.centres[0], points[found.assignment == 0].mean(0))
    assert semi_supervised_kmeans(points, labels, 5, first_open=2).assignment[labels < 0].min() == 2


def test_an_empty_cluster_restarts_at_the_farthest_point():
    points = torch.tensor([[0.0], [1], [10]])
    assert lloyd(points, torch.full((3,), -1), torch.tensor([[1.0], [-99]])).assignment.tolist() == [0, 0, 1]


def test_more_clusters_than_distinct_points():
    found = kmeans(torch.eye(2).repeat(2, 1), 6)
    assert found.centres.isfinite().all() and found.inertia == 0


def test_labels_name_the_clusters():
    assert known_first(torch.tensor([3, 3, 1, 1, 3]), torch.tensor([0, 0, 1, 1, 1]), 4).tolist() == [
        3,
        1,
        0,
        2,
    ]


def test_neighbours_in_blocks_equal_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK_ENTRIES", 700)
    points, _ = planted(5)
    torch.testing.assert_close(neighbours.nearest_neighbours(points, points, 4), tuple((points @ points.T).topk(4)))


def planted_problem(setting, min_k, max_k):
    points, truth = planted(24)
    labels = torch.where((truth < 18) & (torch.arange(480) < (480 if setting == "ncd" else 240)), truth, -1)
    return Problem(points, points, labels, setting, min_k, max_k, 0)


@pytest.mark.parametrize("setting", ["ncd", "gcd"])
def test_brent_lands_near_the_planted_count(setting):
    estimate = brent(planted_problem(setting, 19, 150))
    assert estimate.classes == pytest.approx(24, abs=3)  # the score is jagged, and the optimum local
    assert estimate.curve[estimate.classes] == max(estimate.curve.values()) > 0.95
    assert estimate.curve[max(estimate.curve)] < 0.7 and len(estimate.curve) < 16


def test_brent_keeps_to_its_bounds():
    assert set(brent(planted_problem("ncd", 40, 60)).curve) < set(range(40, 61))
    assert set(brent(planted_problem("ncd", 30, 30)).curve) == {30}
