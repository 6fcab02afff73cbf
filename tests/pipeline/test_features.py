"""Features in and out, and a method that is passed as a class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import ncdbench
from ncdbench import UserError
from ncdbench.inputs import arrays
from ncdbench.methods.kmeans import KMeans
from ncdbench.training.schedule import Size


def test_embedded_features_are_split_and_sorted_as_their_images(colours, small, tmp_path, predictions):
    options = {key: small[key] for key in ("backbone", "device")}
    written = ncdbench.embed(colours, out=tmp_path / "f.npz", views=2, **options)
    assert written["features"].shape == (60, 3, 32) and written["labels"][0] == written["names"][0].split("/")[1]
    from_images = ncdbench.discover(colours, "kmeans", **small)
    from_file = ncdbench.discover(tmp_path / "f.npz", "kmeans", out=small["out"])
    assert list(predictions(from_file)["image"]) == list(predictions(from_images)["image"])
    assert from_file["metrics"]["gcd/all"] == from_images["metrics"]["gcd/all"] > 0.9
    assert ncdbench.discover(tmp_path / "f.npz", "simgcd", epochs=1, out=small["out"])["metrics"]["gcd/all"] > 0.8


def test_every_command_takes_a_bare_array(blobs, tmp_path, predictions):
    features, truth = blobs([20] * 4)
    np.save(path := tmp_path / "f.npy", features.numpy())
    result = ncdbench.discover(path, out=tmp_path)
    clusters = predictions(result)["cluster"]
    assert pd.crosstab(truth.numpy(), clusters).max().tolist() == [20] * 4
    assert ncdbench.estimate_k(path, out=tmp_path)["classes"] == 4
    assert list(ncdbench.predict(result["run"], path)["cluster"]) == list(clusters)
    assert ncdbench.sweep("demo", data=path, methods=["refine"], settings=["gcd"], out=str(tmp_path))["failed"] == 0
    assert sorted(truth[ncdbench.suggest(result["run"], 4)["image"].astype(int).tolist()].tolist()) == [0, 1, 2, 3]


def test_a_large_pile_is_sorted_on_a_sample(blobs, tmp_path, predictions, monkeypatch):
    monkeypatch.setattr(arrays, "MOST_ROWS", 400)
    features, truth = blobs([600, 600, 8], 0.4)
    result = ncdbench.discover(features.numpy(), out=tmp_path)
    assert result["sampled"] == 400 and "sample of 400" in result["approximations"][-1]
    assert sorted(pd.crosstab(truth.numpy(), predictions(result)["cluster"]).max()) == [8, 600, 600]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"features": np.ones(5)}, "shape"),
        ({"features": np.array([[1, np.nan], [1, 2]])}, "NaN"),
        ({"features": np.eye(3), "labels": np.array(["a", None, 1], object)}, "pickled"),
        ({"features": np.eye(3), "labels": np.array(["a"])}, "3 rows"),
        ({"x": np.eye(3)}, "no array named"),
    ],
)
def test_bad_features_are_refused(tmp_path, content, message):
    np.savez(tmp_path / "f.npz", **content)
    with pytest.raises(UserError, match=message):
        ncdbench.discover(tmp_path / "f.npz", out=tmp_path)


def test_a_method_that_trains_asks_for_several_views(blobs, tmp_path):
    features, truth = blobs([10] * 4)
    with pytest.raises(UserError, match=r"\(images, views, width\)"):
        ncdbench.discover((features, truth), "simgcd", out=tmp_path)


def test_a_class_from_a_notebook_runs_again_when_its_code_changes(blobs, tmp_path):
    def defined(draws):
        class Mine(KMeans):
            @dataclass(frozen=True)
            class Config:
                starts: Size = 2

            finish = (lambda self, data: KMeans.finish(self, data)) if draws else KMeans.finish

        return ncdbench.discover(blobs([10] * 4), Mine, out=tmp_path)

    first, same, edited = defined(False), defined(False), defined(True)
    assert (first["method"], first["metrics"]["gcd/all"]) == ("mine", 1)
    assert first["run"] == same["run"] != edited["run"]
