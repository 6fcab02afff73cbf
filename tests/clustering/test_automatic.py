"""The count, the sample and the approximate index, on planted classes."""

import numpy as np
import pytest
import torch
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import ncdbench
from ncdbench.clustering import neighbours
from ncdbench.clustering.automatic import sort_features
from ncdbench.clustering.matching import cluster_accuracy
from ncdbench.clustering.questions import questions
from ncdbench.clustering.refine import refine
from ncdbench.clustering.sampling import spread_sample


def some_labels(truth, known, each):
    labels = torch.full_like(truth, -1)
    for label in range(known):
        labels[(truth == label).nonzero()[:each, 0]] = label
    return labels


@pytest.mark.parametrize("noise", [0.5, 1.2])
@pytest.mark.parametrize(("known", "each"), [(0, 0), (8, 1), (8, 3), (8, 15), (15, 3)])
def test_the_count_with_many_labels_few_or_none(blobs, noise, known, each):
    features, truth = blobs([30] * 16, noise)
    assert len(sort_features(features, some_labels(truth, known, each)).model.centres) == pytest.approx(16, abs=noise)


def test_nothing_new_is_an_answer(blobs):
    features, truth = blobs([30] * 12, 1.2)
    found = sort_features(features, some_labels(truth, 12, 4))
    assert len(found.model.centres) == 12 and (found.clusters == truth).float().mean() > 0.97


def test_labelling_whole_classes_leaves_the_count_alone(blobs):
    features, truth = blobs([30] * 16, 1.2)
    labels = torch.where((truth >= 6) & (truth < 9), truth, some_labels(truth, 6, 4))
    assert len(sort_features(features, labels).model.centres) == pytest.approx(16, abs=1)


def test_a_class_of_two_kinds_follows_its_labels(blobs):
    features, kinds = blobs([30] * 4, 0.4)
    features[kinds == 3] = torch.nn.functional.normalize(features[kinds == 3] + 0.8 * features[kinds == 1])
    truth, labels = kinds % 3, some_labels(kinds, 4, 1)
    labels[labels == 3] = 0
    labels[(kinds == 0).nonzero()[:10, 0]] = 0
    assert torch.equal(refine(features, labels, 3).clusters, truth)


def test_rare_classes_survive_a_sample_of_a_tenth(blobs):
    features, truth = blobs([1500] * 4 + [6] * 10, 0.4)
    nothing = torch.full_like(truth, -1)
    assert truth[spread_sample(features, nothing, 600)].bincount().min() >= 4
    assert cluster_accuracy(truth.numpy(), sort_features(features, nothing, 14, most_rows=600).clusters.numpy()) == 1


def test_half_of_a_sample_mirrors_the_pile(blobs):
    features, truth = blobs([1500] * 4, 0.2)
    is_fringe = torch.arange(6000) % 4 == 0
    features[is_fringe] = blobs([25] * 60, 0.3, seed=1)[0]
    rows = spread_sample(features, torch.full_like(truth, -1), 1200)
    assert len(rows.unique()) == 1200
    assert float(is_fringe[rows].float().mean()) == pytest.approx(1 / 2 * 1 / 4 + 1 / 2, abs=0.03)


def test_the_approximate_index_finds_the_exact_neighbours(blobs, monkeypatch):
    features, _ = blobs([40] * 50)
    exact = neighbours.nearest_neighbours(features, features, 5)
    monkeypatch.setattr(neighbours, "MOST_EXACT", 0)
    cosines, indices = neighbours.quick_neighbours(features, features, 5)
    assert (indices[:, :, None] == exact[1][:, None]).any(2).float().mean() > 0.98
    assert (cosines - exact[0]).abs().mean() < 1e-3


def test_questions_go_to_the_classes_without_an_answer(blobs):
    features, truth = blobs([80, 40, 20, 10, 6, 6])
    assert sorted(truth[questions(features, truth < 0, 6)].tolist()) == [0, 1, 2, 3, 4, 5]
    assert sorted(truth[questions(features, some_labels(truth, 3, 1) >= 0, 3)].tolist()) == [3, 4, 5]


@parametrize_with_checks([ncdbench.RefineClustering(), ncdbench.RefineClustering(3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_estimator_keeps_the_known_classes_in_a_pipeline(blobs):
    features, truth = blobs([30] * 5)
    given = np.array(["wren", "finch", None])[some_labels(truth, 2, 4)]
    pipeline = make_pipeline(Normalizer(), ncdbench.RefineClustering())
    clusters = pipeline.fit_predict(3 * features.numpy(), given)
    assert (pipeline[-1].n_clusters_, list(pipeline[-1].classes_)) == (5, ["finch", "wren"])
    assert set(clusters[truth == 0]) == {1} and cluster_accuracy(truth.numpy(), clusters) == 1
    assert np.array_equal(pipeline.predict(features.numpy()), clusters)


@torch.no_grad()
def test_a_few_small_tight_classes_are_not_cut_by_chance(make_vit):
    vit, counts = make_vit(), []
    for seed in range(20):
        generator, truth = torch.Generator().manual_seed(seed), torch.arange(3).repeat(8 + seed % 6)
        pixels = 0.7 * torch.eye(3)[truth, :, None, None] + 0.3 * torch.rand(len(truth), 3, 16, 16, generator=generator)
        features = torch.nn.functional.normalize(vit((pixels - 0.45) / 0.22))
        counts.append(len(sort_features(features, torch.full_like(truth, -1)).model.centres))
    assert counts == [3] * 20
