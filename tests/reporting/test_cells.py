"""Which runs are averaged, and which are kept apart."""

import pytest

from ncdbench.reporting.report import report


def accuracies(table, data="cub"):
    return {label: text.rstrip("†‡") for label, text in table.frame[data, "ACC"].items()}


def estimated(classes):
    return {"source": "estimated", "estimator": "blend", "classes": classes}


def test_each_version_of_a_plugin_has_its_own_row(add, runs):
    add("uno", 0.5)
    add("mine", 0.2, 0.4, code="a1b2c3d4")
    add("mine", 0.8, code="ffee0011")
    add("mine", 0.1)
    made = report(runs)
    [table] = made.tables
    assert accuracies(table) == {
        "uno": "50.0",
        "mine (code a1b2c3)": "30.0 ± 14.1",
        "mine (code ffee00)": "80.0",
        "mine (code not recorded)": "10.0",
    }
    assert not made.skipped and any("code changed between the runs of mine" in note for note in table.notes)


def test_one_version_of_a_plugin_needs_no_mark(add, runs):
    add("mine", 0.2, code="a1b2c3d4")
    assert accuracies(report(runs).tables[0]) == {"mine": "20.0"}


def test_the_versions_of_a_variant_stay_apart_in_tables_and_studies(add, runs):
    for code, score in ("aaaaaa01", 0.2), ("aaaaaa02", 0.6):
        for lr in 1, 2:
            add("mine", score + lr / 100, code=code, overrides={"lr": lr})
    made = report(runs)
    assert accuracies(made.tables[0]) == {
        "mine (lr=1; code aaaaaa01)": "21.0",
        "mine (lr=1; code aaaaaa02)": "61.0",
        "mine (lr=2; code aaaaaa01)": "22.0",
        "mine (lr=2; code aaaaaa02)": "62.0",
    }
    assert not made.studies


def test_runs_whose_defaults_differ_are_not_averaged(add, runs):
    add("uno", 0.2, 0.4)
    add("uno", 0.9, seed=2, config={"lr": 9})
    add("uno", 0.7, data="cars")
    [table] = report(runs).tables
    assert accuracies(table) == {"uno (default lr=0.1)": "30.0 ± 14.1", "uno (default lr=9)": "90.0"}
    assert accuracies(table, "cars") == {"uno (default lr=0.1)": "70.0", "uno (default lr=9)": ""}


def test_defaults_may_differ_between_data_sets(add, runs):
    add("uno", 0.2)
    add("uno", 0.7, data="cars", config={"lr": 9})
    assert list(report(runs).tables[0].frame.index) == ["uno"]


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        ({}, {"config": {"dino_start": False}}, ["uno"]),
        ({}, {"config": {"dino_start": True}}, ["uno (default dino_start=False)", "uno (default dino_start=True)"]),
        ({}, {"config": {"framing": "whole"}}, ["uno"]),
        ({}, {"config": {"new": 1}}, ["uno (default new=1)", "uno (default new=None)"]),
        (
            {"k": estimated(40), "config": {"batch_size": 200}},
            {"k": estimated(50), "config": {"batch_size": 250}},
            ["uno"],
        ),
        (
            {"k": estimated(40), "config": {"batch_size": 200}},
            {"k": estimated(40), "config": {"batch_size": 250}},
            ["uno (default batch_size=200)", "uno (default batch_size=250)"],
        ),
        (
            {"k": estimated(40)},
            {"k": estimated(50), "config": {"lr": 9}},
            ["uno (default lr=0.1)", "uno (default lr=9)"],
        ),
        ({"k": estimated(40), "code": "a"}, {"k": estimated(50), "code": "a", "config": {"lr": 9}}, ["uno"]),
    ],
)
def test_a_lacking_key_or_an_estimated_count_is_no_other_config(add, runs, first, second, rows):
    add("uno", 0.2, **first)
    add("uno", 0.4, seed=1, **second)
    assert list(report(runs).tables[0].frame.index) == rows


def test_a_tuned_run_stands_beside_the_other_methods(add, runs):
    add("uno", 0.5)
    add("iic", 0.4)
    add("iic", 0.6, overrides={"lr": 1}, variant="tuned")
    [table] = report(runs).tables
    assert accuracies(table) == {"uno": "50.0", "iic": "40.0", "iic (tuned)": "60.0"}
