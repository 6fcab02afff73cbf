from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def predictions():
    """Reads a result's predictions.csv."""
    return lambda result: pd.read_csv(Path(result["run"]) / "predictions.csv", keep_default_na=False)


@pytest.fixture(scope="session")
def outcome():
    """The bytes of what a run learnt and predicted."""
    names = "weights.safetensors", "predictions.csv", "history.csv"
    return lambda result: {name: (Path(result["run"]) / name).read_bytes() for name in names}


@pytest.fixture(scope="session")
def eight_colours(paint, tmp_path_factory):
    """A benchmark with four known classes, which is enough to hold one out."""
    return paint(tmp_path_factory.mktemp("images") / "eight", dict.fromkeys("abcdefgh", 12))
