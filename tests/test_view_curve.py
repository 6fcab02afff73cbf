import json

import numpy as np
import pytest
import torch

from benchmarks.view_curve import POOL, WAYS, SharedViews, differences
from ncdbench.models.views import FreshViews
from tests.helpers import inputs_of
from tests.reporting.conftest import make_result


@pytest.fixture
def arguments(colours, vit_file, monkeypatch):
    monkeypatch.setattr(SharedViews, "outputs", {})
    source = inputs_of(colours, backbone=vit_file, device="cpu").source
    return source.dataset.training.pictures, source.backbone, source.device, False


def view_numbers(arguments, rows, outputs):
    """Which view of its image each output is, found among the product's own fresh views."""
    fresh = FreshViews(*arguments)
    known = torch.stack([next(fresh.each(rows, view)) for view in range(2 * POOL)])
    gaps, numbers = (known - outputs).flatten(2).abs().amax(2).min(0)
    assert gaps.max() < 1e-4
    return numbers


def test_shared_views_are_fresh_ones_and_none_comes_twice_in_a_run(arguments, monkeypatch):
    crops = []
    make = SharedViews._crops
    monkeypatch.setattr(
        SharedViews, "_crops", lambda *given: crops.extend(zip(*given[1:], strict=True)) or make(*given)
    )
    rows = torch.tensor([0, 1, 0])
    for _ in range(2):  # the second run computes nothing
        shared = SharedViews(*arguments)
        steps = [shared.inputs(shared.load(rows, torch.zeros(2, 3, 1)))[0] for _ in range(8)]
        assert len({(row, view) for row, (view,) in crops}) == len(crops) == 8 * 6
    fresh = FreshViews(*arguments)
    assert [row for row, _ in crops] == rows.repeat(16).tolist()
    expected = [next(fresh.each(torch.tensor([row]), view)) for row, (view,) in crops]
    torch.testing.assert_close(torch.cat(steps), torch.cat(expected))


def test_each_seed_stores_its_own_views_under_the_usual_keys(arguments, monkeypatch):
    fingerprints, picked = arguments[0].fingerprints, []
    missing = np.zeros((len(fingerprints), 2), bool)
    missing[:12] = True
    for seed in (0, 0, 1):
        monkeypatch.setattr(SharedViews, "seed", seed)
        keys, outputs = next(SharedViews(*arguments).for_store(missing))
        assert keys.tolist() == next(FreshViews(*arguments).for_store(missing))[0].tolist()
        assert not view_numbers(arguments, torch.arange(12), outputs[::2]).any()
        picked.append(view_numbers(arguments, torch.arange(12), outputs[1::2]))
    assert picked[0].equal(picked[1])
    assert (picked[0] != picked[2]).sum() > 6


def test_the_two_precisions_share_no_views(arguments):
    rows = torch.arange(4)
    for bf16 in (False, True):
        given = *arguments[:3], bf16
        torch.testing.assert_close(next(SharedViews(*given).each(rows)), next(FreshViews(*given).each(rows)))


def record(runs, method, seed, accuracies, metric="gcd/all"):
    for way, accuracy in accuracies.items():
        path = runs / "data" / f"{method}-{way}-{seed}" / "result.json"
        path.parent.mkdir(parents=True)
        setting = "gcd" if metric == "gcd/all" else "ncd"
        result = make_result(method, accuracy, setting=setting, seed=seed, variant=way, recipe={"views": way})
        path.write_text(json.dumps(result))


@pytest.mark.parametrize("metric", ["gcd/all", "task-aware/acc"])
def test_differences_are_paired_by_seed(tmp_path, metric):
    for seed, (fresh, gap) in enumerate([(0.5, 0.01), (0.7, 0.02), (0.9, 0.03)]):
        record(tmp_path, "uno", seed, dict.fromkeys(WAYS, fresh) | {"2": fresh - gap}, metric)
    record(tmp_path, "uno", 3, {"fresh": 0.1}, metric)  # unfinished
    table = differences(tmp_path)
    # Student's t for two degrees of freedom is 4.303, and the standard error is 1 / sqrt(3).
    assert table[["seeds", "fresh", "2", "4"]].to_numpy().tolist() == [["3", "70.0", "-2.0 ± 2.5", "+0.0 ± 0.0"]] * 2


def test_the_mean_is_of_the_trained_methods_in_the_ways_that_all_of_them_ran(tmp_path):
    for seed in range(2):
        record(tmp_path, "ours-akt", seed, {"fresh": 0.5, "4": 0.49})
        record(tmp_path, "refine", seed, {"fresh": 0.9, "4": 1.0})
        record(tmp_path, "uno", seed, {"fresh": 0.7, "4": 0.67, "2": 0.6})
    assert differences(tmp_path)[["fresh", "4", "2"]].to_numpy().tolist() == [
        ["50.0", "-1.0 ± 0.0", ""],
        ["90.0", "+10.0 ± 0.0", ""],
        ["70.0", "-3.0 ± 0.0", "-10.0 ± 0.0"],
        ["60.0", "-2.0 ± 0.0", ""],
    ]
