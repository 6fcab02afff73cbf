"""A run is found again when, and only when, nothing that decides it has changed."""

import importlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import ncdbench
from ncdbench import UserError
from ncdbench.config.code import code_digest
from ncdbench.config.options import RunOptions
from ncdbench.config.recipe import backbone_settings
from ncdbench.config.request import resolve_request
from ncdbench.methods.kmeans import KMeans
from ncdbench.methods.refine import Refine
from tests.helpers import prepared

PLUGIN = """
from ncdbench.methods.kmeans import KMeans
{top}

class Mine(KMeans):
    @classmethod
    def defaults(cls, context):
        {inside}
        return {{"starts": {value}}}
"""
IMPORTS = {
    "a module": {"top": "import helper", "inside": "", "value": "helper.starts()"},
    "a function": {"top": "from helper import starts", "inside": "", "value": "starts()"},
    "inside a function": {"top": "", "inside": "from helper import starts", "value": "starts()"},
    "by name": {"top": "import importlib", "inside": "", "value": "importlib.import_module('helper').starts()"},
    "wrapped": {"top": "import functools, helper\nf = functools.partial(helper.starts)", "inside": "", "value": "f()"},
}


@pytest.fixture
def features(blobs):
    rows, truth = blobs([20] * 4, noise=0.2)
    return rows.numpy(), truth.numpy()


@pytest.fixture
def write_modules(tmp_path, monkeypatch):
    """Writes modules and forgets the loaded ones, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("plugin", "helper", "deeper", "unused"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.py").write_text(text)
        forget()

    yield write
    forget()


@pytest.mark.parametrize("place", ["in a module", "in a notebook"])
@pytest.mark.parametrize("way", IMPORTS)
def test_an_edit_to_anything_that_a_plugin_imports_changes_its_digest(write_modules, way, place):
    def digest():
        if place == "in a module":
            return code_digest(importlib.import_module("plugin").Mine)
        exec(PLUGIN.format(**IMPORTS[way]), names := {"__name__": "__main__"})
        return code_digest(names["Mine"])

    helper = "def starts():\n    import deeper\n    return deeper.STARTS"
    write_modules(plugin=PLUGIN.format(**IMPORTS[way]), helper=helper, deeper="STARTS = 1", unused="")
    first = digest()
    write_modules(unused="STARTS = 5")
    assert digest() == first
    write_modules(deeper="STARTS = 2")
    second = digest()
    write_modules(helper=helper + " + 1")
    assert len({first, second, digest()}) == 3


@pytest.mark.parametrize(
    ("top", "value"),
    [
        ("SETTINGS = {{'starts': [{}]}}", "SETTINGS['starts'][0]"),
        ("import argparse\nargs = argparse.Namespace(starts={}, seed=next(SEEDS))", "args.starts"),
        ("import functools\nstarts = functools.partial(max, {})", "starts(0)"),
        ("import pathlib\nFILE = pathlib.Path('{}.txt')", "int(FILE.read_text())"),
    ],
)
def test_a_notebooks_settings_count_where_the_plugin_reads_them(top, value):
    seeds = iter(range(3))

    def digest(starts):
        text = PLUGIN.format(top=top.format(starts), inside="", value=value)
        exec(text, names := {"__name__": "__main__", "SEEDS": seeds})
        return code_digest(names["Mine"])

    assert digest(1) == digest(1) != digest(2)
    assert code_digest(KMeans) is None


def test_an_edited_helper_gives_a_new_run(write_modules, features, tmp_path):
    def run():
        return ncdbench.discover(features, importlib.import_module("plugin").Mine, out=tmp_path / "runs")

    plugin = PLUGIN.format(top="import helper", inside="helper.note()", value="1")
    write_modules(plugin=plugin, helper="def note():\n    return 1")
    first = run()
    assert run() == first
    write_modules(helper="def note():\n    return 2")
    second = run()
    assert second["run"] != first["run"] and second["code"] != first["code"]


def test_a_run_found_again_takes_the_label_that_was_given_last(features, tmp_path):
    options = {"set": {"starts": 2}, "out": tmp_path}
    first = ncdbench.discover(features, "kmeans", variant="first", **options)
    second = ncdbench.discover(features, "kmeans", variant="second", **options)
    assert second == first | {"variant": "second"} == json.loads(Path(first["run"], "result.json").read_text())


def test_a_forced_sweep_runs_everything_again_and_pretrains_once(colours, vit_file, tmp_path):
    (plan := tmp_path / "plan.toml").write_text('methods = ["kmeans", "uno"]\nsetting = "ncd"\nset.batch_size = 16')
    options = {"data": colours, "backbone": vit_file, "epochs": 1, "pretrain_epochs": 1, "out": tmp_path / "runs"}

    def statuses(**more):
        return [run["status"] for run in ncdbench.sweep(plan, **options, **more)["runs"]]

    def written():
        return [path.stat().st_mtime_ns for path in sorted(tmp_path.glob("runs/*/*/weights.safetensors"))]

    assert statuses() == ["ran", "ran"]
    before = written()
    assert statuses(force=True, dry_run=True) == ["pending", "pending"]
    assert statuses() == ["finished", "finished"] and written() == before
    assert statuses(force=True) == ["ran", "ran"]
    kmeans, pretraining, uno = written()
    assert max(before) < pretraining <= kmeans <= uno


@pytest.mark.parametrize(
    ("options", "setting", "blocks"),
    [
        ({}, "gcd", 2),
        ({"preset": "PAPER", "backbone": "dino-vitb16"}, "gcd", 2),
        ({"set": {"trained_blocks": 3}}, "gcd", 3),
        ({"preset": "quick"}, "gcd", 1),
        ({"backbone": "dinov2-base"}, "gcd", 1),
        ({}, "ncd", 1),
    ],
)
def test_a_papers_blocks_follow_the_data_set_and_not_its_spelling(options, setting, blocks):
    request = resolve_request(RunOptions(**options), "DebGCD")
    assert backbone_settings(request, {"dataset": "cub", "setting": setting}).trained_blocks == blocks


def test_a_benchmark_has_one_name(small):
    first, second = (ncdbench.discover(name, "kmeans", **small | {"set": {}}) for name in ("DIGITS", "digits"))
    assert first == second and "--data digits" in first["command"]


@pytest.mark.parametrize("option", [{"backbone": "dinov2-base"}, {"image_size": 224}, {"views": 2}, {"views": "fresh"}])
def test_options_of_images_are_refused_for_features(features, option, tmp_path):
    with pytest.raises(UserError, match="cannot apply"):
        ncdbench.discover(features, out=tmp_path, **option)


def test_fewer_views_of_features_are_taken_when_asked_for(features, tmp_path):
    rows, truth = features
    noise = np.random.default_rng(0).normal(size=rows.shape)
    result = ncdbench.discover((np.stack([rows, noise, noise], 1), truth), views=0, out=tmp_path)
    assert result["recipe"]["views"] == 0 and result["metrics"]["gcd/all"] == 1


def test_numbers_may_come_as_text(features, tmp_path):
    assert ncdbench.discover(features, "kmeans", seed="1", validate="false", out=tmp_path)["seed"] == 1
    with pytest.raises(UserError, match="seed cannot be 'one'"):
        ncdbench.discover(features, seed="one")


def test_every_path_may_start_at_home(features, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    np.savez(tmp_path / "f.npz", features=features[0], labels=np.array(list("abcd"))[features[1]])
    (tmp_path / "known.txt").write_text("a\nd\n")
    run = Path(ncdbench.discover("~/f.npz", known="~/known.txt", out="~/runs")["run"])
    ncdbench.predict(f"~/{run.relative_to(tmp_path)}", "~/f.npz", out="~/new.csv")
    assert len((tmp_path / "new.csv").read_text().splitlines()) == 81


def test_a_subclass_starts_from_todays_method(colours, small):
    class Mine(Refine):
        @dataclass(frozen=True)
        class Config(Refine.Config):
            own: int = 0

        @classmethod
        def defaults(cls, context):
            return {"own": 1}

    assert (Mine.Config().size_power, Mine.Config().trained, Mine.Config().screened) == (0.5, True, True)
    assert prepared(colours, Mine, **small).config.flat() == prepared(colours, "refine", **small).config.flat() | {
        "own": 1
    }


@pytest.mark.parametrize("width", [2, 48])
def test_a_run_and_the_estimator_sort_alike(width, tmp_path, predictions):
    """In two dimensions, three of the blobs lie in line with the origin."""
    random, truth = np.random.default_rng(0), np.repeat(range(5), 40)
    centres = [(2, 2), (8, 8), (14, 14), (-5, 9), (0, -4)] if width == 2 else random.normal(size=(5, width))
    rows = np.array(centres)[truth] + random.normal(0, 0.3, (200, width))
    result = ncdbench.discover({"features": rows, "names": [f"{row:03}" for row in range(200)]}, out=tmp_path)
    table = predictions(result).sort_values("image")
    assert adjusted_rand_score(truth, table["cluster"]) == 1 and (table["flag"] != "").mean() < 0.05
    assert adjusted_rand_score(truth, ncdbench.RefineClustering().fit_predict(rows)) == 1
    assert adjusted_rand_score(truth, ncdbench.predict(result["run"], rows)["cluster"]) == 1
