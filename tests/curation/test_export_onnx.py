import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ncdbench
from ncdbench.models.onnx_runtime import quiet_runtime
from tests.tiny_tower import write_tower

pytest.importorskip("onnx")

WITHOUT_US = """
import runpy, sys
sys.modules.update(ncdbench=None, torch=None, scipy=None)
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("classify", run_name="__main__")
"""


@pytest.fixture(scope="module")
def new_photos(tmp_path_factory):
    """Blotches of colour, which belong to no class, so that a view that is a little off changes their answer."""
    folder, random = tmp_path_factory.mktemp("new"), np.random.default_rng(0)
    turned = Image.Exif()
    turned[0x0112] = 6
    for number in range(10):
        blotches = random.integers(256, size=(3, 3, 4), dtype=np.uint8)
        Image.fromarray(blotches[..., :3]).resize((40, 40)).save(folder / f"square{number}.png")
        Image.fromarray(blotches[..., :3]).resize((200, 120)).save(folder / f"turned{number}.JPG", exif=turned)
        Image.fromarray(blotches).resize((30, 50)).save(folder / f"clear{number}.png")
        Image.fromarray(4 * blotches[..., 0].astype(np.uint16)).resize((30, 40)).save(folder / f"deep{number}.tif")
    return folder


ONE_VIEW = {"views": 0, "epochs": None, "pretrain_epochs": None, "set": {"precision": "fp32"}}
RUNS = {
    "trained": {},
    "one view": ONE_VIEW,
    "another method": {"method": "simgcd", "pretrain_epochs": None},
    "two towers": {"tower": write_tower},
    "two towers, one view": {"tower": write_tower, **ONE_VIEW},
    "from pixels": {"backbone": "tiny", "views": None, "epochs": None},
}


@pytest.mark.parametrize("kind", RUNS)
def test_the_classifier_names_new_photos_as_predict_does_without_us(paint, new_photos, small, tmp_path, kind):
    photos = paint(tmp_path / "photos", {"labelled/=red": 8, "unlabelled/green": 8, "unlabelled/blue": 8})
    options = {key: value(tmp_path / key) if callable(value) else value for key, value in RUNS[kind].items()}
    run = ncdbench.discover(photos, k=3, **small | options)["run"]
    ncdbench.export(run, tmp_path / "out", kind="onnx")
    command = [sys.executable, "-c", WITHOUT_US, tmp_path / "out", new_photos]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    ncdbench.predict(run, new_photos, out=tmp_path / "ours.csv")
    ours, theirs = (pd.read_csv(each, index_col="image") for each in (tmp_path / "ours.csv", io.BytesIO(printed)))
    theirs = theirs.loc[ours.index]
    assert ours["name"].nunique() > 1 and (ours["name"] == theirs["name"]).mean() >= 0.975
    np.testing.assert_allclose(theirs["confidence"], ours["confidence"], atol=0.02)


def test_the_network_works_from_its_description_alone_and_is_exported_again(flat, brief, tmp_path):
    run = ncdbench.discover(flat, k=3, export=tmp_path / "out", export_as="onnx", **brief)["run"]
    ncdbench.export(run, tmp_path / "out", kind="onnx")
    described = json.loads((tmp_path / "out/classifier.json").read_text())
    session = quiet_runtime().InferenceSession(tmp_path / "out/classifier.onnx")
    named, wanted = ncdbench.collection(run).table().set_index("image")["name"], described["inputs"]["views"]
    for photo in "r000.png", "g000.png", "b000.png":
        view = np.asarray(Image.open(flat / photo).resize((wanted["size"],) * 2))
        (place,), _, (scores,) = session.run(None, {"views": np.stack([view] * wanted["views"])})
        assert described["classes"][place] == named[photo]
        assert scores.argmax() == place and scores.sum() == pytest.approx(1, abs=1e-5)
