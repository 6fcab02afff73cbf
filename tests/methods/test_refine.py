import pytest
import torch
from sklearn.metrics import roc_auc_score

from ncdbench.evaluation.matching import matched_correctly
from ncdbench.losses.basics import unit
from ncdbench.methods.refine import Refine
from ncdbench.training.data import Task

SIZES = [60, 60, 60, 60, 60, 60, 80, 30, 10, 3]


def pile(noise, nuisance=0.0):
    """Six known classes and a long tail of novel ones. `nuisance` adds two directions that say nothing of class."""
    generator = torch.Generator().manual_seed(0)
    truth = torch.arange(10).repeat_interleave(torch.tensor(SIZES))
    spread = torch.full((48,), noise) + nuisance * (torch.arange(48) < 2)
    features = torch.randn(10, 48, generator=generator)[truth] + spread * torch.randn(
        len(truth), 48, generator=generator
    )
    return unit(features), torch.where((truth < 6) & (torch.arange(len(truth)) % 2 == 0), truth, -1), truth


def fitted(features, labels, truth, **config):
    method = Refine(Refine.Config(**config), Task("gcd", 6, 10, 48), torch.nn.Identity(), None)
    method.fit(features, labels)
    clusters, confidence = method.pile_predictions()
    return method, matched_correctly(truth[labels < 0].numpy(), clusters.numpy()), confidence


def test_a_class_of_three_images_is_found():
    assert fitted(*pile(0.4))[1].all()


def test_whitening_sees_through_what_varies_within_classes():
    data = pile(0.4, nuisance=6)
    assert fitted(*data)[1].mean() > fitted(*data, shrinkage=1)[1].mean() + 0.1


def test_confidence_ranks_right_answers_first():
    _, right, confidence = fitted(*pile(2.0))
    assert roc_auc_score(right, confidence) > 0.7


def test_a_training_image_gets_the_same_answer_when_it_comes_again():
    features, labels, truth = pile(1.0)
    method, _, confidence = fitted(features, labels, truth)
    again = method.scores(features[labels < 0]).softmax(1).max(1)
    assert torch.equal(again.indices, method.pile_predictions()[0])
    assert again.values.tolist() == pytest.approx(confidence.tolist(), abs=1e-4)


def test_a_tree_on_part_of_the_pile_finds_the_large_classes():
    assert fitted(*pile(0.4), tree_points=100)[1].mean() > 0.9
