import os

import pytest

from ncdbench.errors import UserError
from ncdbench.reporting.report import report


def best(table, metric="ACC"):
    figures = table.figures
    leaders = figures[(figures.metric == metric) & (figures.lead != "")]
    return list(zip(leaders.method, leaders.variant, leaders.lead, strict=True))


def test_a_row_has_mean_deviation_seeds_and_time(add, runs):
    add("uno", 0.50, 0.52, 0.57)
    [table] = report(runs).tables
    assert table.frame.loc["uno", "cub"].to_dict() == {
        "ACC": "53.0 ± 3.6",
        "NMI": "0.800 ± 0.000",
        "ARI": "0.250 ± 0.000",
        "Seeds": "3",
        "Time": "30 s",
    }


def test_order_is_the_papers(add, runs):
    for method in "mine", "ours-akt", "crkd", "kmeans":
        for data in "a-folder", "aircraft", "cars", "cub":
            add(method, 0.5, setting="gcd", data=data, adapted=method == "crkd")
    [table] = report(runs).tables
    assert list(table.frame.index) == ["kmeans", "crkd*", "ours-akt", "mine"]
    assert table.data == ["cub", "cars", "aircraft", "a-folder"]
    assert table.headings[:3] == ["All", "Known", "Novel"]
    assert table.notes[0].startswith("* Adapted")


def test_each_protocol_has_a_table(add, runs):
    add("uno", 0, metrics={"task-aware/acc": 0.1, "task-agnostic/all": 0.3, "task-agnostic/lab": 0.2})
    add("uno", 0.4, setting="gcd")
    tables = report(runs).tables
    assert [table.protocol for table in tables] == ["task-aware", "task-agnostic", "gcd"]
    assert list(tables[1].frame.iloc[0][:2]) == ["20.0", "30.0"]


@pytest.mark.parametrize(
    ("scores", "lead"),
    [
        # With these deviations, Welch's test has 4 degrees of freedom and needs a lead of 2.27 points.
        ([[0.513, 0.523, 0.533], [0.49, 0.50, 0.51]], "clear"),
        ([[0.512, 0.522, 0.532], [0.49, 0.50, 0.51]], "within seed noise"),
        ([[0.6, 0.6], [0.5, 0.5]], "clear"),
        ([[0.6, 0.601], [0.5, 0.501], [0.2, 0.7]], "within seed noise"),
        ([[0.9], [0.5, 0.5]], "one seed"),
    ],
)
def test_a_lead_is_held_against_seed_noise(add, runs, scores, lead):
    for method, seeds in zip(["uno", "iic", "crkd"], scores, strict=False):
        add(method, *seeds)
    assert best(report(runs).tables[0]) == [("uno", "", lead)]


def test_a_tie_has_two_leaders_and_a_lone_row_none(add, runs):
    add("uno", 0.5, 0.5)
    assert best(report(runs).tables[0]) == []
    add("iic", 0.5, 0.5)
    assert [method for method, *_ in best(report(runs).tables[0])] == ["uno", "iic"]


@pytest.mark.parametrize(
    "change",
    [
        {"recipe": {"epochs": 3}},
        {"recipe": {"backbone": "other"}},
        {"recipe": {"added_later": 1}},
        {"k": {"source": "estimated", "estimator": "brent"}},
        {"k": {"source": "given", "classes": 231}},
    ],
)
def test_other_conditions_get_another_table(add, runs, change):
    add("uno", 0.5)
    add("uno", 0.7, **change)
    tables = report(runs).tables
    assert sorted(table.frame.iloc[0, 0] for table in tables) == ["50.0", "70.0"]
    assert tables[0].recipe != tables[1].recipe


@pytest.mark.parametrize(
    "change", [*({"digests": {name: "other"}} for name in ("split", "weights", "images")), {"k": {"classes": 9}}]
)
def test_another_split_weights_images_or_given_count_gets_another_column(add, runs, change):
    add("uno", 0.5, k={"source": "given"})
    add("iic", 0.7, **{**change, "k": {"source": "given", **change.get("k", {})}})
    [table] = report(runs).tables
    assert len(set(table.data)) == 2
    assert best(table) == []


def test_seeds_with_different_estimates_are_one_cell(add, runs):
    for seed, classes in enumerate([190, 231]):
        add("uno", 0.5, seed=seed, k={"source": "estimated", "estimator": "brent", "classes": classes})
    [table] = report(runs).tables
    assert table.frame.loc["uno", ("cub", "Seeds")] == "2"
    assert "cub: 190 to 231 classes estimated." in table.notes


def test_a_repeated_seed_counts_once(add, runs):
    add("uno", 0.5)
    older = add("uno", 0.9)
    os.utime(older, (0, 0))
    made = report([runs, runs / "run-0", runs / "run-0" / ".." / "run-0" / "result.json"])
    assert made.tables[0].frame.iloc[0, 0] == "50.0"
    assert list(made.skipped) == [older]


def test_variants_have_their_own_table(add, runs):
    add("uno", 0.5)
    add("iic", 0.65)
    add("ours-class", 0.6, variant="class+instance")
    add("ours-class", 0.3, overrides={"beta": 10})
    add("ours-class", 0.4, overrides={"beta": 2})
    add("ours-class", 0.9, overrides={"instance_loss": False})
    methods, variants = report(runs).tables
    assert list(methods.frame.index) == ["uno", "iic", "ours-class"]
    assert best(methods) == [("iic", "", "one seed")]
    names = ["class-only", "beta=2", "beta=10", "default"]
    assert list(variants.frame.index) == ["uno", *(f"ours-class ({name})" for name in names)]
    assert best(variants) == [("ours-class", "class-only", "one seed")]


def test_variants_show_only_their_data_and_no_run_is_lost(add, runs):
    add("ours-akt", 0.5)
    add("ours-akt", 0.4, overrides={"beta": 0})
    assert len(report(runs).tables) == 1
    add("ours-akt", 0.6, data="cars")
    assert [table.data for table in report(runs).tables] == [["cars", "cub"], ["cub"]]


def test_methods_run_with_one_changed_setting_are_still_compared(add, runs):
    add("uno", 0.5, overrides={"lr": 1})
    add("iic", 0.6, overrides={"lr": 1})
    add("ours-akt", 0.9, overrides={"beta": 0})
    methods, variants = report(runs).tables
    assert list(methods.frame.index) == ["uno (lr=1)", "iic (lr=1)"]
    assert list(variants.frame.index) == ["ours-akt (baseline)"]


def test_rows_go_by_their_changes_and_not_by_their_names(add, runs):
    add("uno", 0.1, overrides={"lr": 1}, variant="mine")
    add("uno", 0.3, overrides={"lr": 1.0}, seed=1)
    add("uno", 0.9, overrides={"lr": 2}, variant="mine")
    [table] = report(runs).tables
    assert table.frame["cub", "ACC"].to_dict() == {
        "uno (mine: lr=1)": "20.0 ± 14.1",
        "uno (mine: lr=2)": "90.0‡",
    }


def test_the_adapter_is_scored_only_in_the_study_of_its_depth(add, runs):
    metrics = {"gcd/novel": 0.6, "adapter/novel": 0.4}
    add("ours-akt", 0, setting="gcd", metrics=metrics)
    add("ours-akt", 0, setting="gcd", metrics=metrics, overrides={"beta": 0.0})
    assert [table.protocol for table in report(runs).tables] == ["gcd"]
    add("ours-akt", 0, setting="gcd", metrics=metrics, overrides={"adapter_layers": 2})
    adapter = report(runs, published=True).tables[-1].figures
    assert list(adapter["mean"]) == [40, 40, 48.2, 56.9]


def test_approximations_and_doubts_stand_under_the_table(add, runs):
    add("uno", 0.5, approximations=["4 stored views", "short pretraining"])
    add("iic", 0.5, approximations=["4 stored views"], skipped_images=["a.jpg"])
    assert set(report(runs).tables[0].notes) > {
        "Approximations: 4 stored views.",
        "Approximations for uno: short pretraining.",
        "cub: unreadable images left out: 1.",
    }


def test_validation_runs_stand_alone(add, runs):
    add("iic", 0.9, validation=True)
    with pytest.raises(UserError, match="No scored results"):
        report(runs)
    add("uno", 0.5)
    assert list(report(runs).figures.method.unique()) == ["uno"]
    [table] = report(runs, validation=True).tables
    assert list(table.frame.index) == ["iic"]
    assert "not a leaderboard" in table.title
