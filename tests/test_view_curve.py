import json

import numpy as np
import pytest
import torch

from benchmarks.view_curve import WAYS, SharedViews, differences
from ncdbench.models.views import FreshViews
from ncdbench.runs.options import RunOptions
from ncdbench.runs.workspace import Workspace


def test_shared_views_are_fresh_ones_and_none_comes_twice_in_a_run(colours, vit_file, monkeypatch):
    monkeypatch.setattr(SharedViews, "outputs", {})
    space = Workspace(colours, RunOptions(backbone=vit_file, device="cpu"), {}, "gcd")
    arguments = space.training.pictures, space.backbone, space.device, False
    fresh, rows = FreshViews(*arguments), torch.tensor([0, 1, 0])
    numbers = [[3, 3, 4, 5, 4, 6], [7, 5, 8, 9, 6, 10]]  # views 0 to 2 are the fixed ones
    for _ in range(2):
        shared = SharedViews(*arguments)
        for step in numbers:
            expected = [next(fresh.each(row[None], view)) for row, view in zip(rows.repeat(2), step, strict=True)]
            torch.testing.assert_close(shared.inputs(shared.load(rows, torch.zeros(2, 3, 1)))[0], torch.cat(expected))
        assert len(SharedViews.outputs) == 12


@pytest.mark.parametrize("metric", ["gcd/all", "task-aware/acc"])
def test_differences_are_paired_by_seed(tmp_path, metric):
    for seed, (fresh, gap) in enumerate([(0.5, 0.01), (0.7, 0.02), (0.9, 0.03), (0.1, np.nan)]):
        for way in WAYS if seed < 3 else ["fresh"]:  # the last seed is unfinished
            path = tmp_path / "data" / f"{way}-{seed}" / "result.json"
            path.parent.mkdir(parents=True)
            metrics = {metric: fresh - gap if way == "2" else fresh}
            path.write_text(json.dumps({"method": "m", "data": "d", "seed": seed, "variant": way, "metrics": metrics}))
    table = differences(tmp_path)
    # Student's t for two degrees of freedom is 4.303, and the standard error is 1 / sqrt(3).
    assert table[["seeds", "fresh", "2", "4"]].to_numpy().tolist() == [["3", "70.0", "-2.0 ± 2.5", "+0.0 ± 0.0"]] * 2
