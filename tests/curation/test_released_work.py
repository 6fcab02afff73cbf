"""Work of the release 3cd40a4 opens whole.

`released/reviewed` was written by that release: a run on generated pictures, four questions of `suggest`, and a review
that named, approved, merged, split and marked junk. `screen.csv` is what its page showed at the end.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import ncdbench

RELEASED = Path(__file__).parents[1] / "released"
RUN = "runs/photos/refine-505e208731"
OPTIONS = {"k": 4, "backbone": RELEASED / "format-1/vit.safetensors", "views": 0, "set": {"precision": "fp32"}}


@pytest.fixture
def screen(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / "reviewed", tmp_path / "work"))
    return pd.read_csv("screen.csv")


def shows(table, screen):
    return table["name"].equals(screen["name"].astype(object)) and (table["source"] == "user").equals(screen["checked"])


def test_it_opens_as_its_page_showed_it_and_no_file_is_rewritten(screen):
    labels = Path("photos/ncdbench-labels.csv").read_bytes()
    assert ncdbench.export(RUN, "sorted") == 23 and len(list(Path("sorted/red").iterdir())) == 6
    assert shows(ncdbench.collection(RUN).table(), screen)
    assert Path("photos/ncdbench-labels.csv").read_bytes() == labels


def test_discover_sorts_nothing_again(screen):
    assert ncdbench.discover("photos", **OPTIONS)["run"] == RUN
    assert shows(ncdbench.collection(RUN).table(), screen)


def test_its_questions_are_not_asked_again(screen):
    assert set(ncdbench.suggest(RUN, 24)["image"]).isdisjoint(screen["image"][screen["asked"]])


def test_its_labels_file_alone_keeps_the_unnamed_clusters_together(screen):
    shutil.rmtree("runs")
    labels = pd.read_csv("photos/ncdbench-labels.csv", index_col="image")
    result = ncdbench.discover("photos", **OPTIONS)
    table = ncdbench.collection(result["run"]).table().set_index("image").loc[labels.index]
    assert table["name"].tolist() == labels["label"].tolist() and result["split"]["known"] == 1
    assert (table["source"] == "user").tolist() == (labels["checked"] == "yes").tolist()
