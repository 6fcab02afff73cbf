"""`pretrain_backbone_lr=auto` tries rates on known classes that it holds out."""

from pathlib import Path

import pytest
import torch

import ncdbench
from ncdbench.config.resolve import Pretraining
from ncdbench.errors import UserError
from ncdbench.pipeline import pretraining_rate
from ncdbench.pipeline.pretraining_rate import trial_accuracy, trials
from ncdbench.records.folder import PretrainFolder
from ncdbench.training.data import Task


@pytest.fixture
def pretrain(eight_colours, small):
    def run(rate="auto", data=eight_colours, **values):
        given = {"precision": "fp32", "pretrain_batch_size": 8, "pretrain_backbone_lr": rate} | values
        return ncdbench.pretrain(data, **small | {"set": given})

    return run


def weights(record):
    return (Path(record["run"]) / "weights.safetensors").read_bytes()


def trials_of(labels, setting):
    known = int(labels.max()) + 1
    return list(trials(Pretraining(lr=0.5), Task(setting, known, known, 48), labels, PretrainFolder(Path())))


@pytest.mark.parametrize(("setting", "pile"), [("ncd", 20), ("gcd", 28)])
@pytest.mark.parametrize("most", [60, 55])
def test_a_trial_is_scored_on_its_pile(blobs, setting, pile, most, monkeypatch):
    monkeypatch.setattr(pretraining_rate, "MOST_IMAGES", most)
    features, labels = blobs([10] * 6, noise=0.1)
    trial = trials_of(labels, setting)[0]
    features[(labels == 0).nonzero()[0]] = features[labels == 3][0]  # one image looks like the other held-out class
    wrong = 1 / (pile - int((trial.labels[most:] < 0).sum()))
    assert trial_accuracy(features, trial, labels) == pytest.approx(1 - wrong)


@pytest.mark.parametrize(("setting", "left"), [("ncd", 10), ("gcd", 8)])
def test_every_rate_meets_the_same_piles(setting, left):
    labels = torch.tensor([*range(7)] * 10 + [7])  # the last class has one image, and keeps it
    found = trials_of(labels, setting)
    assert [(trial.rate, labels[trial.labels >= 0].bincount().tolist()) for trial in found] == [
        (rate, sizes)
        for sizes in ([0, left, left, left, 0, left, left, 1], [left, 0, left, left, left, 0, left, 1])
        for rate in (0.005, 0.05, 0.5)
    ]
    assert all(set(trial.labels.tolist()) == {-1, *range(trial.task.known)} for trial in found)
    assert len({trial.checkpoint for trial in found}) == len(found)


def test_the_best_rate_pretrains_as_if_it_had_been_given(pretrain, monkeypatch):
    scores = iter([0.5, 0.4, 0.6, 0.1, 0.6, 0.2])  # neither the first fold nor the highest score picks the winner
    monkeypatch.setattr(pretraining_rate, "trial_accuracy", lambda *_: next(scores))
    record = pretrain()
    assert record["rate_scores"] == pytest.approx({"0.001": 0.3, "0.01": 0.5, "0.1": 0.4})
    assert record["chosen_rate"] == 0.01 and weights(record) == weights(pretrain(0.01)) != weights(pretrain(0.1))
    assert not list(Path(record["run"]).glob("*checkpoint*"))


@pytest.mark.parametrize("batch", [8, 64], ids=["the loss", "the last step"])
def test_a_rate_that_overflows_is_not_chosen(pretrain, monkeypatch, batch):
    monkeypatch.setattr(pretraining_rate, "SLOWER", (1e-31, 100))
    record = pretrain(pretrain_batch_size=batch)
    overflowing, gentle = record["rate_scores"].values()
    assert record["chosen_rate"] == 0.001 and overflowing == 0 and gentle > 0.9


@pytest.mark.parametrize("known", range(4, 10))
def test_a_pile_has_at_least_two_novel_classes(known):
    assert {known - trial.task.known for trial in trials_of(torch.arange(known).repeat(3), "ncd")} <= {2, 3}


def test_with_three_known_classes_or_no_epochs_nothing_is_tried(pretrain, colours, small):
    records = [pretrain(data=colours)]
    small["pretrain_epochs"] = 0
    assert [(record["chosen_rate"], record["rate_scores"]) for record in (*records, pretrain())] == [(0.001, {})] * 2


def test_a_run_records_the_rate_of_the_pretraining_that_it_finds(eight_colours, small, monkeypatch):
    scores = iter([0.1, 0.2, 0.3] * 2)
    monkeypatch.setattr(pretraining_rate, "trial_accuracy", lambda *_: next(scores))
    ncdbench.pretrain(eight_colours, preset="paper", **small)
    assert ncdbench.discover(eight_colours, preset="paper", **small)["chosen_rate"] == 0.1


def test_the_word_may_have_any_case_and_a_mistake_names_it(pretrain):
    assert pretrain("AUTO")["run"] == pretrain()["run"]
    with pytest.raises(UserError, match=r"cannot be 'aut'\. Input should be a valid number.*; or 'auto'"):
        pretrain("aut")


def test_a_method_with_a_first_stage_of_its_own_refuses_it(colours, small):
    with pytest.raises(UserError, match="takes no pretrain_backbone_lr=auto with happy"):
        ncdbench.discover(colours, "happy", stages=2, **small | {"set": {"pretrain_backbone_lr": "auto"}})
