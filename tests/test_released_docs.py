"""A program that follows the docs of a release keeps working. `released/docs` holds those docs' own examples."""

import json
import re
import shlex
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import typer

import ncdbench
from ncdbench.cli import app, main
from ncdbench.plugins import METHODS
from tests.helpers import install_plugins, prepared

RELEASED = Path(__file__).parent / "released"
PAGES = {path.stem: path.read_text() for path in sorted((RELEASED / "docs").glob("*.md"))}
OFFERED = json.loads((RELEASED / "3cd40a4.json").read_text())
COMMANDS = typer.main.get_command(app).commands
# These need a download, a cluster, a person or hours, so they are only parsed.
NOT_RUN = re.compile(r"inat21|--by-similarity|slurm|^ncdbench review|^ncdbench sweep (?!.*--dry-run)")
UPGRADES = {("refine", "paper"): {"pretrain_backbone_lr": 0.001}}  # as the changelog gives them
each_release = pytest.mark.parametrize("release", PAGES)


def examples(release, language, page=".*"):
    return re.findall(rf"From {page}:\n\n```{language}\n((?s:.*?))```", PAGES[release])


@pytest.fixture
def briefly(monkeypatch, tmp_path):
    """The examples run in an empty folder, with one epoch where they name no length."""
    monkeypatch.chdir(tmp_path)
    for name, short in [("discover", {"epochs": 1, "pretrain_epochs": 1}), ("sweep", {"pretrain_epochs": 1})]:
        real = getattr(ncdbench, name)

        def shortened(*given, real=real, short=short, **options):
            return real(*given, **options | short | ({"epochs": 1, "seeds": [0]} if "seeds" in options else {}))

        monkeypatch.setitem(vars(ncdbench), name, shortened)


@each_release
def test_the_python_examples(release, briefly):
    names = {"__name__": "notebook"}
    blocks = examples(release, "python", "docs/(?:runs|python|sweeps).md") + examples(
        release, "python", "docs/reports.md"
    )
    assert len(blocks) >= 3
    for block in blocks:
        exec(block, names)
    assert "UNO" in Path("site/index.html").read_text()
    assert not names.get("outcome", {}).get("failed")


@pytest.fixture
def plugins(release, tmp_path, monkeypatch):
    method, estimator = examples(release, "python", "docs/extending.md")
    (project,) = examples(release, "toml", "docs/extending.md")
    install_plugins(
        tmp_path / "installed", {"my_method.py": method, "my_estimator.py": estimator}, project, monkeypatch
    )


@each_release
def test_the_plugins(release, plugins, colours, small):
    assert ncdbench.discover(colours, "pseudo-labels", **small)["metrics"]["gcd/all"] == 1
    assert ncdbench.estimate_k(colours, estimator="variance-ratio", max_k=10, **small)["classes"] == 6


@each_release
def test_the_plan(release, colours, tmp_path):
    (tmp_path / "photos").symlink_to(colours)
    (tmp_path / "plan.toml").write_text("\n".join(examples(release, "toml", "docs/sweeps.md")))
    runs = ncdbench.sweep(tmp_path / "plan.toml", dry_run=True, seeds=[0], out=tmp_path)["runs"]
    assert {run["variant"] for run in runs} == {"", "baseline", "strong"}


@each_release
def test_the_commands(release, briefly, paint, vit_file, monkeypatch, plugins):
    """In the order of a user's day, with the digits for a benchmark and a small backbone for the photos."""
    paint(Path("photos/labelled"), dict.fromkeys("ab", 4))
    paint(Path("photos/unlabelled"), dict.fromkeys("abc", 6), seed=1)
    paint(Path("more-photos"), {"a": 2}, seed=2)
    run = ncdbench.discover("photos", backbone=vit_file)["run"]
    lines = [line.removeprefix("$ ") for block in examples(release, "(?:sh|console)") for line in block.splitlines()]
    typed = {shlex.join(shlex.split(line, comments=True)): None for line in lines if line.startswith("ncdbench ")}
    assert len(typed) > 10
    for line in sorted(typed, key=lambda line: line.startswith("ncdbench report")):
        line = re.sub(r"RUN|runs/\w+/[\w-]+-1a2b3c4d5e", shlex.quote(run), line)
        _, command, *words = shlex.split(re.sub(r"\b(cub|cars)\b", "digits", line))
        COMMANDS[command].make_context(command, list(words))
        if not NOT_RUN.search(line):
            words += ["--backbone", str(vit_file)] if "photos" in words else []
            words += ["--data", "digits", "--seeds", "0"] if command == "sweep" else []
            monkeypatch.setattr(sys, "argv", ["ncdbench", command, *words])
            with pytest.raises(SystemExit) as ended:
                main()
            assert ended.value.code == 0, line


def test_every_flag_is_still_there():
    for name, flags in OFFERED["flags"].items():
        assert set(flags.split()) <= {
            flag for each in COMMANDS[name].params for flag in each.opts + each.secondary_opts
        }


@pytest.mark.parametrize("method", OFFERED["methods"])
def test_a_method_keeps_its_set_keys_and_finds_its_finished_runs(method):
    released = OFFERED["methods"][method]
    assert set(released["keys"].split()) <= {each.name for each in fields(METHODS.load(method).Config)}
    options = {"backbone": RELEASED / "format-1/vit.safetensors", "device": "cpu"}
    given = {preset: {"precision": "fp32"} | UPGRADES.get((method, preset), {}) for preset in ("paper", "quick")}
    runs = [prepared("digits", method, preset=preset, set=values, **options) for preset, values in given.items()]
    assert [run.folder.path.name for run in runs] == released["folders"].split()
