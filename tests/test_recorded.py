import json

import pytest

from benchmarks.recorded import check, keep


def write(folder, *accuracies, method="uno"):
    for seed, accuracy in enumerate(accuracies):
        (run := folder / "digits" / f"{method}-{seed}").mkdir(parents=True)
        result = {"data": "digits", "setting": "ncd", "method": method, "variant": ""}
        (run / "result.json").write_text(json.dumps(result | {"metrics": {"task-aware/acc": accuracy}}))
    return folder


def test_only_a_clear_drop_fails(tmp_path):
    keep(write(tmp_path / "runs", 0.79, 0.80, 0.81), tmp_path / "recorded")
    check(write(tmp_path / "noise", 0.76), tmp_path / "recorded")
    with pytest.raises(SystemExit, match="digits ncd uno has dropped"):
        check(write(tmp_path / "drop", 0.74), tmp_path / "recorded")


def test_nothing_to_compare_fails(tmp_path):
    recorded = write(tmp_path / "recorded", 0.8)
    with pytest.raises(SystemExit, match="no result"):
        check(tmp_path / "empty", recorded)
    with pytest.raises(SystemExit, match="no recorded accuracy"):
        check(write(tmp_path / "new", 0.9, method="iic"), recorded)
