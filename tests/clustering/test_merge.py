import pytest
import torch

from ncdbench.clustering.estimation import Problem
from ncdbench.clustering.merge import labelled_share, merge
from ncdbench.losses.basics import unit


def planted(sizes, known, share):
    generator = torch.Generator().manual_seed(0)
    truth = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    truth = truth[torch.randperm(len(truth), generator=generator)]
    noise = torch.randn(len(truth), 64, generator=generator)
    features = unit(torch.randn(len(sizes), 64, generator=generator)[truth] + 0.7 * noise)
    shown = (truth < known) & (torch.rand(len(truth), generator=generator) < share)
    return features, torch.where(shown, truth, -1)


@pytest.mark.parametrize(
    ("setting", "sizes", "known"),
    [
        ("gcd", [24] * 30, 15),
        ("gcd", [24] * 30, 6),
        ("ncd", [24] * 30, 15),
        ("ncd", [40] * 15 + [round(40 * 0.1 ** (rank / 14)) for rank in range(15)], 15),
        ("ncd", [12] * 15 + [60] * 15, 15),
    ],
    ids=["gcd", "few known", "ncd", "long tail", "large pile"],
)
def test_planted_classes_are_counted(setting, sizes, known):
    features, labels = planted(sizes, known, 1 if setting == "ncd" else 0.5)
    estimate = merge(Problem(features, features, labels, setting, known + 1, 200, 0))
    assert abs(estimate.classes - 30) <= 2
    assert estimate.low <= 30 <= estimate.high


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_the_labelled_share_is_found(share):
    assert labelled_share(*planted([60] * 20, 10, share)) == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize(("low", "high", "expected"), [(16, 20, 20), (50, 90, 50)])
def test_the_estimate_keeps_to_its_bounds(low, high, expected):
    features, labels = planted([24] * 30, 15, 0.5)
    assert merge(Problem(features, features, labels, "gcd", low, high, 0)).classes == expected


def test_a_sample_of_a_large_pile_keeps_a_labelled_image(monkeypatch):
    monkeypatch.setattr("ncdbench.clustering.merge.MOST_POINTS", 30)
    features, labels = planted([200] * 3, 1, 1)
    labels[(labels == 0).nonzero()[1:]] = -1
    assert 2 <= merge(Problem(features, features, labels, "gcd", 2, 20, 0)).classes <= 20
