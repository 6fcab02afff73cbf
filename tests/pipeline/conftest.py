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
