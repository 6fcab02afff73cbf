import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ncdbench
from ncdbench.curation.actions import Editor


class Desk:
    """A collection, with photos and clusters called by their names and colours."""

    def __init__(self, run, **options):
        self.run, self.collection = Path(run), ncdbench.collection(run, **options)
        self.photo = {image: photo for photo, image in enumerate(self.collection.photos.names)}
        self.editor = Editor(self.collection, "first")

    def tab(self, name, seen=None):
        return Editor(self.collection, name, seen)

    def photos(self, *images):
        return [self.photo[image] for image in images]

    def names(self):
        return self.collection.table(details=False).set_index("image")["name"].to_dict()

    def checked(self):
        table = self.collection.table(details=False).set_index("image")
        return table[table["source"] == "user"]["name"].to_dict()

    def group(self, colour):
        return self.names()[f"{colour}011.png"]


@pytest.fixture
def discover(flat, brief):
    return lambda data=flat, **options: ncdbench.discover(data, **brief | options)


@pytest.fixture
def desk_of():
    return lambda result, **options: Desk(result["run"], **options)


@pytest.fixture
def desk(discover, desk_of):
    return desk_of(discover())


@pytest.fixture
def table_of():
    return lambda result: pd.read_csv(Path(result["run"]) / "collection.csv", index_col="image", keep_default_na=False)


@pytest.fixture
def save_as_a_spreadsheet():
    def save(table, path):
        table.to_csv(path, index=False, lineterminator="\r\n", encoding="utf-8-sig")
        os.utime(path, ns=(0, path.stat().st_mtime_ns + 1))

    return save


@pytest.fixture
def pile(blobs, tmp_path):
    """Makes a features file of classes of these sizes. Returns its path, and the class of each row's name."""

    def make(sizes, noise=0.6, labelled=0):
        features, truth = (each.numpy() for each in blobs(sizes, noise))
        names, classes = np.array([f"row{row}" for row in range(len(truth))]), np.char.add("class ", truth.astype(str))
        is_shown = pd.Series(truth).groupby(truth).cumcount() < labelled
        np.savez(tmp_path / "pile.npz", features=features, names=names, labels=np.where(is_shown, classes, ""))
        return tmp_path / "pile.npz", dict(zip(names.tolist(), classes.tolist(), strict=True))

    return make
