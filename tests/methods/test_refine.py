from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score

import ncdbench
from ncdbench.clustering.matching import matched_correctly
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


def beside_memorised_classes(seed=0, **config):
    """NCD after a long pretraining: each known class is nearly a point, and loose novel ones lie between three."""
    generator = torch.Generator().manual_seed(seed)
    known = torch.randn(6, 48, generator=generator)
    novel = 0.7 * known[:3].sum(0) + 0.6 * torch.randn(4, 48, generator=generator)
    truth = torch.arange(10).repeat_interleave(40)
    noise = torch.where(truth < 6, 0.05, 1.6)[:, None] * torch.randn(400, 48, generator=generator)
    features = unit(torch.cat([known, novel])[truth] + noise)
    method = Refine(Refine.Config(**config), Task("ncd", 6, 10, 48), torch.nn.Identity(), None)
    method.fit(features, torch.where(truth < 6, truth, -1))
    return method, features, matched_correctly(truth[240:].numpy(), method.pile_predictions()[0].numpy()).mean()


def test_in_ncd_labelled_images_do_not_draw_novel_classes_together():
    for seed in range(3):
        assert (
            beside_memorised_classes(seed, sides_apart=True)[2]
            > beside_memorised_classes(seed, sides_apart=False)[2] + 0.03
        )


def test_in_ncd_the_pile_gets_the_same_clusters_again():
    method, features, _ = beside_memorised_classes(sides_apart=True)
    first = method.pile_predictions()[0]
    assert torch.equal(method.place(features[240:], 6)[0], first)
    assert torch.equal(method.scores(features[240:])[:, 6:].argmax(1) + 6, first)


def test_in_ncd_a_new_image_of_a_known_class_is_still_recognised():
    method, features, _ = beside_memorised_classes(sides_apart=True)
    new = unit(features[:240:40] + 0.05 * torch.randn(6, 48, generator=torch.Generator().manual_seed(1)))
    assert method.place(new)[0].tolist() == [0, 1, 2, 3, 4, 5]
    assert (method.place(new, 6)[0] >= 6).all()


@pytest.mark.parametrize("setting", ["gcd", "ncd"])
def test_with_few_classes_preset_paper_pretrains_gently_and_trains_on_the_pile(colours, small, vit_file, setting):
    options = small | {"preset": "paper", "setting": setting}
    start = load_file(vit_file)["blocks.1.mlp.fc1.weight"]

    def moved(method):
        weights = load_file(Path(ncdbench.pretrain(colours, method=method, **options)["run"]) / "weights.safetensors")
        return (weights["encoder.block.mlp.fc1.weight"] - start).norm()

    assert 0 < moved("refine") < moved("ours-akt") / 20
    run = Path(ncdbench.discover(colours, **options)["run"])
    assert len((run / "history.csv").read_text().splitlines()) == 1 + options["epochs"]
    assert len(list(run.parent.glob("pretrain-*"))) == 2
