import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from ncdbench.clustering.blend import blend
from ncdbench.clustering.bursts import bursts, repeats
from ncdbench.clustering.estimation import Problem
from ncdbench.losses.basics import unit


def shaken(shots, frames, shake):
    rows = shots.repeat_interleave(frames, 0)
    noise = torch.randn(rows.shape, generator=torch.Generator().manual_seed(1))
    return unit(rows + shake * unit(noise)), torch.arange(len(shots)).repeat_interleave(frames)


@pytest.mark.parametrize(("frames", "shake"), [(2, 0.05), (8, 0.05), (8, 0.15), (40, 0.1)])
def test_a_burst_counts_once(blobs, frames, shake):
    features, shot = shaken(blobs([8] * 4, 0.5, 64)[0], frames, shake)
    assert adjusted_rand_score(shot, bursts(features)) == 1
    assert blend(Problem(features, features, torch.full_like(shot, -1), "gcd", 1, 100, 0)).classes == 4


def test_tight_classes_are_no_bursts(blobs):
    features, _ = blobs([10] * 20, 0.1, 256)
    assert len(set(bursts(features))) == 200


def test_times_join_frames_that_differ_and_part_photos_that_are_alike(blobs):
    features, truth = blobs([40] * 3, 0.5, 128)
    first, second, third, fourth = (truth == 0).nonzero()[:4, 0]
    stranger = (truth == 1).nonzero()[0, 0]
    features[fourth] = unit(features[third] + 0.005)
    times = np.arange(120) * 1000.0
    times[second], times[stranger] = times[first] + 1, times[first] + 2
    untimed, timed = bursts(features), bursts(features, times)
    assert untimed[third] == untimed[fourth] and len(set(untimed)) == 119
    assert timed[first] == timed[second] and len(set(timed)) == 119


def test_one_time_for_a_whole_folder_makes_no_burst(blobs):
    assert len(set(bursts(blobs([40] * 3, 0.5, 128)[0], np.zeros(120)))) == 120


def test_a_burst_keeps_one_row_for_each_of_its_labels():
    groups, labels = np.array([0, 0, 0, 0, 1, 1]), torch.tensor([-1, 0, 0, 1, -1, -1])
    assert repeats(groups, labels).tolist() == [True, False, True, False, False, True]
