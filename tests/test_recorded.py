import json

import pytest

from benchmarks.recorded import accuracy, check, keep, scored_results
from tests.reporting.conftest import make_result


def write(folder, *accuracies, method="uno", data="digits"):
    for seed, score in enumerate(accuracies):
        (run := folder / data / f"{method}-{seed}").mkdir(parents=True)
        (run / "result.json").write_text(json.dumps(make_result(method, score, data=data, seed=seed)))
    return folder


def test_new_runs_replace_those_of_their_data_set_and_no_others(tmp_path):
    file = tmp_path / "plan.jsonl"
    keep(write(write(tmp_path / "first", 0.1, 0.2), 0.25, data="cub"), file)
    keep(write(tmp_path / "second", 0.5), file)
    assert [(each.data, accuracy(each)) for each in scored_results(file)] == [("cub", 25), ("digits", 50)]


def test_a_damaged_file_is_not_rewritten_without_its_damaged_line(tmp_path):
    file = tmp_path / "plan.jsonl"
    file.write_text(text := json.dumps(make_result()) + "\n{")
    with pytest.raises(SystemExit, match="plan.jsonl:2"):
        keep(write(tmp_path / "runs", 0.5), file)
    assert file.read_text() == text


def test_a_run_is_held_against_its_own_seed_however_far_the_seeds_spread(tmp_path):
    recorded = write(tmp_path / "recorded", 0.87, 0.89, 0.60, method="refine")
    check(write(tmp_path / "noise", 0.86, method="refine"), recorded)
    with pytest.raises(SystemExit, match="refine, seed 0 has dropped from 87.0 to 80.0"):
        check(write(tmp_path / "drop", 0.80, method="refine"), recorded)


def test_nothing_to_compare_fails(tmp_path):
    recorded = write(tmp_path / "recorded", 0.8)
    with pytest.raises(SystemExit, match="no finished run"):
        check(tmp_path / "empty", recorded)
    with pytest.raises(SystemExit, match="no recorded accuracy"):
        check(write(tmp_path / "new", 0.9, method="iic"), recorded)
