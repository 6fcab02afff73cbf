"""The example of docs/extending.md, found through entry points as an installed package is."""

import re
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import ncdbench
from ncdbench.plugins import METHODS

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Lays the page's files out as pip would, and gives the file of entry points."""
    metadata = tmp_path / "site/my_discovery-0.1.dist-info"
    metadata.mkdir(parents=True)
    for name, code in re.findall(r"`(\w+\.py)`:\s+```python\n(.*?)```", PAGE, re.DOTALL):
        (metadata.parent / name).write_text(code)
    project = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])["project"]
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(metadata.parent)
    return metadata / "entry_points.txt"


@pytest.mark.parametrize(("setting", "metric"), [("gcd", "gcd/all"), ("ncd", "task-aware/acc")])
def test_the_method(installed, colours, small, setting, metric):
    assert "pseudo-labels" in [entry["name"] for entry in ncdbench.list_names("methods")]
    small["set"]["threshold"] = "0.5"
    result = ncdbench.discover(colours, "pseudo-labels", setting=setting, **small)
    assert result["metrics"][metric] == 1 and result["overrides"]["threshold"] == 0.5
    assert (pd.read_csv(Path(result["run"]) / "history.csv")["pseudo"] > 0).all()
    assert set(ncdbench.predict(result["run"], colours / "test/b")["name"]) == {"b"}


def test_the_estimator(installed, colours, small):
    assert ncdbench.estimate_k(colours, estimator="variance-ratio", max_k=10, **small)["classes"] == 6


def test_a_package_cannot_replace_a_built_in_name_and_a_broken_one_is_named(installed):
    installed.write_text("[ncdbench.methods]\nuno = my_method:PseudoLabels\nlost = no_such_module:Lost")
    assert METHODS.load("uno").__name__ == "Uno"
    with pytest.raises(ncdbench.UserError, match="no_such_module"):
        METHODS.load("lost")
