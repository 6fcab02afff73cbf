"""No time is measured: the clock counts what the networks are given, so a forecast has one right value."""

import json
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ncdbench
from ncdbench.cli import app
from ncdbench.models.vit import ClassTokenTail, Trunk
from ncdbench.pipeline import outlook, rehearsal
from ncdbench.pipeline.costs import cost_lines, duration
from ncdbench.plugins import METHODS
from ncdbench.training import loop


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    """A view takes 5 seconds in the trunk, and one in a tail."""
    monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / "cache"))
    now = [0.0]

    def charging(forward, seconds):
        def run(self, inputs):
            now[0] += seconds * len(inputs)
            return forward(self, inputs)

        return run

    monkeypatch.setattr(Trunk, "forward", charging(Trunk.forward, 5))
    monkeypatch.setattr(ClassTokenTail, "forward", charging(ClassTokenTail.forward, 1))
    monkeypatch.setattr(rehearsal, "clock", lambda: now[0])
    return lambda: now[0]


@pytest.fixture
def taken(clock, monkeypatch):
    def run(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(outlook, "LONG", float("inf"))
            began = clock()
            ncdbench.discover(*arguments, **options)
            return clock() - began

    return run


@pytest.mark.parametrize(
    ("method", "views"),
    [("uno", "fresh"), ("uno", 2), ("ours-akt", 2), ("cms", "fresh"), ("orca", "fresh"), ("refine", 3), ("kmeans", 2)],
)
def test_a_dry_run_foretells_the_work_and_does_none(colours, small, taken, tmp_path, method, views):
    options = small | {"views": views, "epochs": None if method == "kmeans" else 5}
    dry = ncdbench.discover(colours, method, dry_run=True, **options)
    assert not small["out"].exists() and not (tmp_path / "cache/views").exists()
    assert dry["seconds"]["total"] == pytest.approx(taken(colours, method, **options), rel=0.1)
    assert dry["disk"]["views"] == ncdbench.cache()["bytes"] and (Path(dry["run"]) / "result.json").exists()
    assert list(cost_lines(ncdbench.discover(colours, method, dry_run=True, **options))) == [
        f"Already finished: {dry['run']}"
    ]


@pytest.mark.parametrize("views", ["fresh", 2])
def test_a_dry_run_counts_the_trials_of_a_rate(eight_colours, small, taken, views):
    options = small | {"views": views, "pretrain_epochs": 6, "set": small["set"] | {"pretrain_backbone_lr": "auto"}}
    dry = ncdbench.discover(eight_colours, dry_run=True, **options)
    assert dry["seconds"]["total"] == pytest.approx(taken(eight_colours, **options), rel=0.1)


@pytest.mark.parametrize("method", ["happy", "refine"])
def test_a_dry_run_sums_the_stages_of_a_continual_run(colours, small, taken, method):
    options = small | {"stages": 3, "epochs": 4, "set": {"precision": "fp32"}}
    dry = ncdbench.discover(colours, method, dry_run=True, **options)
    assert dry["seconds"]["total"] == pytest.approx(taken(colours, method, **options), rel=0.2)


@pytest.mark.parametrize("method", ["happy", "refine"])
def test_continual_runs_that_share_stages_can_be_timed_together(colours, small, tmp_path, method):
    (plan := tmp_path / "plan.toml").write_text(f'methods = ["{method}"]\nstages = [2, 3]')
    one, two = (ncdbench.sweep(plan, data=colours, seeds=seeds, dry_run=True, **small) for seeds in ([0], [0, 1]))
    assert [run["status"] for run in two["runs"]] == ["pending"] * 4
    assert two["seconds"]["training"] == pytest.approx(2 * one["seconds"]["training"])
    assert one["seconds"]["training"] > 0


def test_what_is_stored_pretrained_or_checkpointed_is_left_out(colours, small, taken, monkeypatch):
    options, save = small | {"epochs": 8}, loop.save_checkpoint

    def save_and_stop(path, method, optimizer, notes):
        save(path, method, optimizer, notes)
        if len(notes[0]) == 5:
            raise KeyboardInterrupt

    taken(colours, "uno", **small)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "save_checkpoint", save_and_stop)
        taken(colours, "uno", **options)
    seconds = ncdbench.discover(colours, "uno", dry_run=True, **options)["seconds"]
    assert seconds["views"] == seconds["pretraining"] == 0
    assert seconds["total"] == pytest.approx(taken(colours, "uno", **options), rel=0.15)


def test_a_pile_with_two_towers_is_left_as_it_is(flat, with_words, tmp_path):
    options, before = with_words | {"out": tmp_path / "runs", "views": None}, set(flat.iterdir())
    dry = ncdbench.discover(flat, dry_run=True, **options)
    assert set(flat.iterdir()) == before and not options["out"].exists() and dry["counts_classes"]
    ncdbench.discover(flat, **options)
    assert dry["disk"]["views"] == ncdbench.cache()["bytes"]


@pytest.mark.parametrize("method", [entry["name"] for entry in METHODS.listing()])
def test_every_method_can_be_timed(colours, small, method):
    if hasattr(METHODS.load(method).Config, "hidden"):
        small["set"]["hidden"] = 16
    assert ncdbench.discover(colours, method, dry_run=True, **small)["seconds"]["training"] > 0


def test_a_long_run_names_a_faster_command_and_ends_as_it_would_have(colours, small, monkeypatch, capsys, taken):
    options = small | {"views": "fresh", "epochs": 6}
    monkeypatch.setattr(outlook, "MOST_SECONDS", 1e6)
    history = (Path(ncdbench.discover(colours, "uno", **options)["run"]) / "history.csv").read_text()
    said = capsys.readouterr().err
    assert "Time needed: about" in said and "Disk needed: about" in said
    command = next(line for line in said.splitlines() if line.startswith("  ncdbench discover"))
    faster = json.loads(CliRunner().invoke(app, [*shlex.split(command)[1:], "--dry-run", "--json"]).stdout)
    assert f"at about {duration(faster['seconds']['total'])}" in said and faster["disk"]["views"]

    monkeypatch.setattr(outlook, "LONG", 1e5)
    again = ncdbench.discover(colours, "uno", force=True, **options)
    assert "Time needed" not in capsys.readouterr().err
    assert (Path(again["run"]) / "history.csv").read_text() == history


def test_a_dry_run_fetches_no_data_set(tmp_path):
    with pytest.raises(ncdbench.UserError, match="cub is not under"):
        ncdbench.discover("cub", root=tmp_path, dry_run=True)


def test_durations_keep_two_digits():
    assert list(map(duration, [1.2, 95, 400, 50_400, 1e6])) == [
        "1 second",
        "95 seconds",
        "6.7 minutes",
        "14 hours",
        "12 days",
    ]
