import json

import pytest

from benchmarks.paired import differences, read_results
from tests.reporting.conftest import make_result


def write(folder, data, seed, precision, accuracy):
    result = make_result("refine", accuracy, setting="gcd", data=data, seed=seed, recipe={"precision": precision})
    run = folder / data / f"{precision}-{seed}"
    run.mkdir(parents=True)
    (run / "result.json").write_text(json.dumps(result))


def test_differences_are_taken_within_a_seed_and_a_run_without_a_partner_is_left_out(tmp_path):
    for seed, (exact, rounded) in enumerate([(0.2, 0.21), (0.5, 0.52), (0.8, 0.83)]):
        write(tmp_path, "birds", seed, "fp32", exact)
        write(tmp_path, "birds", seed, "int8", rounded)
    write(tmp_path, "birds", 3, "int8", 0.0)
    write(tmp_path, "cars", 0, "fp32", 0.4)
    write(tmp_path, "cars", 0, "int8", 0.38)
    table = differences(read_results(tmp_path), "recipe.precision", "fp32", "data")
    # From a table of Student's t: 4.303 with two degrees of freedom, 3.182 with three and 12.706 with one.
    assert table["int8"].to_dict() == {
        "birds": "+2.0 ± 2.5 (3)",
        "cars": "-2.0 (1)",
        "all pairs": "+1.0 ± 3.4 (4)",
        "the rows' means": "+0.0 ± 25.4 (2)",
    }


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="no finished run"):
        read_results(tmp_path)
