"""`pretrain_backbone_lr=auto` tries rates on known classes that it holds out."""

from pathlib import Path

import pytest
import torch
from sklearn.metrics import average_precision_score

import ncdbench
from ncdbench.config.resolve import Pretraining
from ncdbench.errors import UserError
from ncdbench.pipeline import pretraining_rate
from ncdbench.pipeline.pretraining_rate import held_out_precision, trials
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


def test_the_score_is_the_mean_average_precision_of_the_held_out_images(blobs, monkeypatch):
    features, labels = blobs([9, 14, 5, 20, 11], noise=2.5)
    monkeypatch.setattr(pretraining_rate, "whitening", lambda *_: torch.eye(48))
    points = torch.nn.functional.normalize(features - features.mean(0))
    expected = []
    for row in (labels >= 3).nonzero()[:, 0]:
        others = torch.arange(len(labels)) != row
        expected.append(average_precision_score(labels[others] == labels[row], points[others] @ points[row]))
    score = held_out_precision(features, labels.where(labels < 3, -1), labels)
    assert score == pytest.approx(sum(expected) / 31, abs=1e-5) and 0.3 < score < 0.95


@pytest.mark.parametrize(
    ("known", "held_out"), [(3, []), (6, [{0, 4}, {1, 5}]), (80, [set(range(0, 80, 4))])], ids=["few", "some", "many"]
)
def test_every_rate_meets_the_same_held_out_classes(known, held_out, tmp_path):
    labels = torch.arange(known).repeat(2)
    found = list(trials(Pretraining(lr=0.5), Task("gcd", known, known, 8), labels, PretrainFolder(tmp_path)))
    assert [(trial.schedule.backbone_lr, set(labels[trial.labels < 0].tolist())) for trial in found] == [
        (rate, classes) for classes in held_out for rate in (0.005, 0.05, 0.5)
    ]
    assert all(set(trial.labels.tolist()) == {-1, *range(trial.task.known)} for trial in found)
    assert len({trial.checkpoint for trial in found}) == len(found)


def test_the_best_rate_pretrains_as_if_it_had_been_given(pretrain, monkeypatch):
    scores = iter([0.5, 0.4, 0.6, 0.1, 0.6, 0.2])  # neither the first fold nor the highest score picks the winner
    monkeypatch.setattr(pretraining_rate, "held_out_precision", lambda *_: next(scores))
    record = pretrain()
    assert record["rate_scores"] == pytest.approx({"0.001": 0.3, "0.01": 0.5, "0.1": 0.4})
    assert record["chosen_rate"] == 0.01 and weights(record) == weights(pretrain(0.01)) != weights(pretrain(0.1))
    assert not list(Path(record["run"]).glob("*checkpoint*"))


def test_a_rate_that_wrecks_the_backbone_is_not_chosen(pretrain, monkeypatch):
    monkeypatch.setattr(pretraining_rate, "SLOWER", (1e-31, 1e-3, 100))
    record = pretrain()
    overflowing, wrecking, gentle = record["rate_scores"].values()
    assert record["chosen_rate"] == 0.001 and overflowing == 0 < wrecking < gentle


def test_with_three_known_classes_the_gentlest_rate_is_taken(pretrain, colours):
    record = pretrain(data=colours)
    assert (record["chosen_rate"], record["rate_scores"]) == (0.001, {})


def test_a_method_with_a_first_stage_of_its_own_refuses_it(colours, small):
    with pytest.raises(UserError, match="takes no pretrain_backbone_lr=auto with happy"):
        ncdbench.discover(colours, "happy", stages=2, **small | {"set": {"pretrain_backbone_lr": "auto"}})
