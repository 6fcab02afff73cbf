import itertools
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ncdbench.records.stages import Result
from ncdbench.reporting.inspected import InspectedRun

AWKWARD = "<b>&_%"


def make_result(method="uno", score=0.5, *, setting="ncd", data="cub", seed=0, **changes):
    scores = {
        "ncd": {"task-aware/acc": score, "task-aware/nmi": 0.8, "task-aware/ari": 0.25},
        "gcd": {"gcd/all": score, "gcd/known": 0.9, "gcd/novel": 0.3},
    }
    result = {
        "format": 1,
        "run": f"runs/{data}/{method}-{seed}",
        "method": method,
        "data": data,
        "setting": setting,
        "seed": seed,
        "variant": "",
        "overrides": {},
        "adapted": False,
        "recipe": {
            "preset": "quick",
            "backbone": "dinov2-small",
            "image_size": 112,
            "views": 4,
            "epochs": None,
        },
        "paper_recipe": False,
        "config": {"lr": 0.1, "beta": 0.1, **changes.get("overrides", {})},
        "k": {"classes": 200, "source": "true", "estimator": None},
        "split": {"base_name": data, "known": 100, "labelled_fraction": 0.5, "imbalance": None},
        "validation": False,
        "digests": {"split": f"{data}-{setting}", "weights": "w", "images": "i"},
        "approximations": [],
        "command": f"ncdbench discover --data {data} --method {method} --seed {seed}",
        "device": "cpu",
        "seconds": 30.0,
        "metrics": scores[setting],
    }
    for key, value in changes.items():
        merged = isinstance(value, dict) and key != "metrics"
        result[key] = {**result.get(key, {}), **value} if merged else value
    return result


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def add(runs):
    """Writes one run for each score, with seeds counted from 0, and returns the last file."""
    numbers = itertools.count()

    def write(method, *scores, **changes):
        for seed, score in enumerate(scores):
            path = runs / f"run-{next(numbers)}" / "result.json"
            path.parent.mkdir(parents=True)
            path.write_text(json.dumps(make_result(method, score, **{"seed": seed, **changes})))
        return path

    return write


@pytest.fixture(scope="session")
def inspected():
    """Images on a circle: known classes at 0 and 90 degrees, novel clusters at 80 and 200, one empty."""
    degrees = np.array([0, 2, -2, 71, 80, 83, 86, 78, 82, 200, 201, 199])
    features = np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 1)
    known = [AWKWARD, "$x^$"]
    return InspectedRun(
        result=Result(**make_result("ours-akt", 0.75, setting="gcd", data="</title><i>")),
        known_classes=known,
        cluster_names=[*known, "novel-000", "novel-001", "novel-002"],
        names=[f'"><img src=x>{index}\udcff.png' for index in range(12)],
        clusters=np.array([0] * 3 + [3] * 6 + [2] * 3),
        confidence=np.array([0.9, 0.9, 0.9, 0.8, 0.9, 0.9, 0.2, 0.9, 0.4, 0.9, 0.9, 0.9]),
        thumbnail=lambda index: Image.new("L", (300, 200), 20 * index),
        spaces={"final": features},
        known_centres=np.array([[2.0, 0.0], [0.0, 1.0]]),
        truth=np.array([0] * 3 + [2] * 4 + [1] * 2 + [3] * 3),
        correct=np.array([True] * 7 + [False] * 2 + [True] * 3),
        class_names=[*known, "wren", "_tit"],
        confusion=np.array([[3, 0, 0, 0], [0, 0, 2, 0], [0, 0, 4, 0], [0, 0, 0, 3]]),
        matrices={"Channel selection": np.eye(4, dtype=bool)},
        history=pd.DataFrame({"epoch": [1, 2], "loss": [2.0, 1.0]}),
    )


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if the page has a script error or asks for another file."""
    page = browser.new_page()
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not errors
    assert len([url for url in requests if not url.startswith("data:")]) == 1
