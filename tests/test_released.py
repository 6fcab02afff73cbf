"""What a release stored still opens. `released/format-1` is a run of commit d0ebe9e, with its paths made relative."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import ncdbench

RUN = "digits/ours-akt-1cd2079f8b"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "released" / "format-1", tmp_path / "runs")


@pytest.mark.parametrize("from_split_file", [False, True])
def test_its_run_is_found_and_not_repeated(stored, from_split_file):
    data = stored / RUN / "split.json" if from_split_file else "digits"
    options = {"views": 2, "epochs": 2, "pretrain_epochs": 1, "set": {"memory": 8, "precision": "fp32"}}
    options["set"] |= {"greedy_start": False, "unsupervised_on": "unlabelled"}  # defaults corrected since
    result = ncdbench.discover(data, "ours-akt", backbone=stored / "vit.safetensors", out=stored, **options)
    assert result == json.loads((stored / RUN / "result.json").read_text()) | {"run": str(stored / RUN)}
    assert len(list(stored.glob("digits/*"))) == 1


def test_its_result_is_reported(stored):
    assert "26.2" in ncdbench.report(stored).render("md")


def test_its_weights_predict_what_they_did(stored, tmp_path):
    then = pd.read_csv(stored / RUN / "predictions.csv").head(100)
    digits = (load_digits().images * 255 / 16).round().astype(np.uint8)
    (tmp_path / "train").mkdir()
    for name in then["image"]:
        Image.fromarray(digits[int(Path(name).stem)]).save(tmp_path / name)
    now = ncdbench.predict(stored / RUN, tmp_path / "train", backbone=stored / "vit.safetensors")
    # The run read 8-bit views, and `predict` computes fresh ones.
    assert (now["cluster"] == then["cluster"]).mean() >= 0.97
    np.testing.assert_allclose(now["confidence"], then["confidence"], atol=0.01)
