import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import ncdbench
from ncdbench.cli import app, main

COMMANDS = list(typer.main.get_command(app).commands)


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Runs a command line, and gives its exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["ncdbench", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    return call


@pytest.fixture
def short(colours, vit_file):
    return ["--data", colours, "--backbone", vit_file, "--epochs", 1, "--pretrain-epochs", 1, "--no-download"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_help_has_an_example(run, command):
    status, out, _ = run(command, "--help")
    assert status == 0 and f"ncdbench {command}" in out.split("Example")[1]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ncdbench", "discover", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(ncdbench.__file__).parents[1])
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--method" in done.stdout and "typer" in imported
    assert not imported & {"torch", "numpy", "pandas", "timm"}


@pytest.mark.parametrize(
    ("words", "key"),
    [
        (["pretrain"], "loss"),
        (["discover", "--method", "dccl"], "metrics"),
        (["discover", "--method", "uno", "--k", "auto"], "metrics"),
        (["estimate-k", "--estimator", "brent"], "novel"),
    ],
)
def test_json_prints_one_value_and_nothing_else(run, short, words, key):
    status, out, _ = run(*words, *short, "--json")
    assert status == 0 and key in json.loads(out)
    assert json.loads(out)["run"] in run(*words, *short)[1]


@pytest.mark.parametrize(
    ("kind", "name"),
    [("methods", "rs+"), ("data", "cub"), ("backbones", "dino-vitb16"), ("estimators", "brent")],
)
def test_list(run, kind, name):
    assert name in [entry["name"] for entry in json.loads(run("list", kind, "--json")[1])]
    assert name in run("list")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("discover --data digits --method unno --json", "Did you mean 'uno'"),
        ("discover --data digits --method uno --set lr", "KEY=VALUE"),
        ("discover --data digits --method uno --set hedas=1", "Did you mean 'heads'"),
        ("discover --data digits --method uno --epochs many", "--epochs"),
        ("discover --data cub --method uno --no-download", "cub"),
        ("discover --data digits --method kmeans --out a-file", "a-file"),
        ("estimate-k --data digits --features pretraind", "Did you mean 'pretrained'"),
        ("predict nowhere a-file", "not a finished run"),
        ("inspect nowhere", "not a finished run"),
        ("list method", "Did you mean 'methods'"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(run, tmp_path, line, cause):
    (tmp_path / "a-file").touch()
    status, out, err = run(*line.split())
    assert (status, out) == (2, "") and cause in err and "Traceback" not in err


def test_a_run_that_diverges_exits_1(run, short):
    status, out, err = run("discover", *short, "--method", "gcd", "--set", "lr=1e30", "--set", "batch_size=4")
    assert (status, out) == (1, "") and "not finite" in err


def test_a_results_command_finds_the_same_run(run, short):
    values = ["--set", "class-loss=False", "--set", "milestones=[0.5]", "--set", "reading=unit-rows"]
    result = json.loads(run("discover", *short, "--method", "ours-class", "--seed", 3, *values, "--json")[1])
    assert result["overrides"] == {"class_loss": False, "milestones": [0.5], "reading": "unit-rows"}
    _, out, err = run(*shlex.split(result["command"])[1:], "--json")
    assert json.loads(out) == result and "Already finished" in err


def test_digits_from_discovery_to_export_and_predictions(run, tmp_path):
    line = "discover --data digits --method kmeans --setting ncd --pretrain-epochs 1 --export found --json"
    result = json.loads(run(*line.split())[1])
    assert result["metrics"]["task-aware/acc"] > 0.4  # chance is 0.2
    assert len(list(tmp_path.glob("found/novel-*/*.png"))) == result["split"]["counts"]["unlabelled"]
    image = min(Path("found/novel-002").iterdir())
    status, out, _ = run("predict", result["run"], image)
    assert status == 0 and out.startswith(f"image,cluster,name,confidence,flag\n{image},")


def test_pretraining_names_its_own_rates(run, short):
    assert "use --set pretrain_lr" in run("pretrain", *short, "--set", "lr=0.5")[2]
    status, _, err = run("pretrain", *short, "--set", "pretrain_backbone_lr=1e30", "--set", "pretrain_batch_size=4")
    assert status == 1 and "--set pretrain_lr=... or --set pretrain_backbone_lr=..." in err
