"""The example of docs/extending.md, found through entry points as an installed package is."""

import re
from pathlib import Path

import pandas as pd
import pytest

import ncdbench
from ncdbench.plugins import METHODS
from tests.helpers import install_plugins

PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    modules = dict(re.findall(r"`(\w+\.py)`:\s+```python\n(.*?)```", PAGE, re.DOTALL))
    return install_plugins(tmp_path / "site", modules, re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1], monkeypatch)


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
