"""What a release stored still opens. `released/format-1` has runs of the first one, with their paths made relative."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_digits

import ncdbench
from ncdbench.pipeline.predictions import read_predictions
from ncdbench.pipeline.restore import restore_model, restore_source
from ncdbench.pipeline.task import training_set
from ncdbench.records.folder import RunFolder

RUN = "digits/ours-akt-1cd2079f8b"
REFINE = "digits/refine-58272f58f3"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "released" / "format-1", tmp_path / "runs")


@pytest.mark.parametrize("from_split_file", [False, True])
def test_its_run_is_found_and_not_repeated(stored, from_split_file):
    data = stored / RUN / "split.json" if from_split_file else "digits"
    options = {"views": 2, "epochs": 2, "pretrain_epochs": 1, "set": {"memory": 8, "precision": "fp32"}}
    options["set"] |= {"greedy_start": False, "unsupervised_on": "unlabelled"}  # defaults corrected since
    result = ncdbench.discover(data, "ours-akt", backbone=stored / "vit.safetensors", out=stored, **options)
    released = json.loads((stored / RUN / "result.json").read_text())
    assert result == released | {"run": str(stored / RUN), "config": released["config"] | {"adapter_stage": 0}}
    assert len(list(stored.glob("digits/*"))) == 2


def test_a_run_whose_defaults_have_changed_is_found_by_its_old_values(stored):
    values = {"precision": "fp32", "size_power": 1, "trained": False, "screened": False}
    options = {"backbone": stored / "vit.safetensors", "views": 2, "pretrain_epochs": 1, "set": values}
    assert ncdbench.discover("digits", out=stored, **options)["metrics"]["gcd/all"] == 0.3894542090656799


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


def test_a_run_without_todays_config_keys_sorts_its_pile_as_it_did(stored):
    run, cpu = RunFolder.open(stored / REFINE), torch.device("cpu")
    model = restore_model(run, cpu, stored / "vit.safetensors")
    source = restore_source(run, model, None, cpu)
    then = read_predictions(run, source.dataset.split.images, source.dataset.pile_rows)
    now = model.method.place(model.method.features(training_set(source)))[0][source.dataset.labels < 0]
    assert (now.numpy() == then["cluster"]).mean() >= 0.97
