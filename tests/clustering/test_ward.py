import numpy as np
import pytest
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from ncdbench.clustering.neighbours import smoothed
from ncdbench.clustering.ward import ward, ward_centres
from ncdbench.clustering.whitening import whitening, within_class_differences
from ncdbench.losses.basics import unit


def random_points(seed, count=200, width=6):
    return torch.randn(count, width, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_is_scipys(seed):
    points = random_points(seed)
    tree, reference = ward(points), linkage(points.double().numpy(), "ward")
    np.testing.assert_allclose(tree.costs, reference[:, 2] ** 2 / 2, rtol=1e-3, atol=1e-5)
    for clusters in (2, 7, 40):
        assert adjusted_rand_score(tree.cut(clusters), fcluster(reference, clusters, "maxclust")) == 1


def test_a_weighted_point_acts_as_its_copies():
    points, sizes = random_points(0, 40), torch.arange(40) % 3 + 1
    copies = ward(points.repeat_interleave(sizes, 0)).cut(5)
    assert adjusted_rand_score(ward(points, sizes).cut(5).repeat_interleave(sizes), copies) == 1


def test_known_classes_never_join_however_close():
    points = random_points(1, 50)
    points[1] = points[2] = points[0]
    assert ward(points, apart=3).cut(3)[:3].tolist() == [0, 1, 2]


def test_identical_points_still_give_the_clusters_asked_for():
    assert len(ward(torch.ones(30, 4)).cut(4).unique()) == 4


def test_centres_are_the_means_of_labelled_and_free_points():
    points = torch.tensor([[0.0], [2.0], [100.0], [4.0], [50.0], [52.0]])
    labels = torch.tensor([0, 0, 1, -1, -1, -1])
    assert ward_centres(points, labels, 3, 0, 100).flatten().tolist() == pytest.approx([2, 100, 51])
    assert ward_centres(points, labels, 4, 2, 100).flatten().tolist() == pytest.approx([1, 100, 4, 51])


def test_whitening_makes_classes_round():
    labels = torch.arange(600) % 3
    points = (random_points(2, 600) @ random_points(3, 6) + 9 * random_points(4, 3)[labels]).double()
    differences = within_class_differences(points, labels)
    covariance = (differences @ whitening(differences, 1e-12)).T.cov().float()
    torch.testing.assert_close(covariance / covariance[0, 0], torch.eye(6), atol=1e-3, rtol=0)


def test_a_rare_pair_is_not_drawn_into_a_large_class():
    axes = torch.eye(6)
    points = unit(torch.cat([axes[0].expand(40, 6), axes[1].expand(2, 6)]) + 0.05 * random_points(5, 42))
    assert smoothed(points, points, 12, 0.1)[40:, 1].min() > 0.98
