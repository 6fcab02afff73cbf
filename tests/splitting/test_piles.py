"""Piles with no known class, tables in memory, and labels laid on top of a split."""

import numpy as np
import pandas as pd
import pytest

from ncdbench.data.memory import table_of
from ncdbench.data.table import FileImages, table_of_labels
from ncdbench.errors import UserError
from ncdbench.splitting.definition import Definition, write_definition
from ncdbench.splitting.relabel import with_labels
from ncdbench.splitting.reveal import reveal
from tests.helpers import drawn_split, split_of_table


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def named(split):
    names, classes = split.images.names, split.definition["known_classes"]
    labelled = {names[row]: classes[label] for row, label in zip(split.labelled, split.labels, strict=True)}
    return labelled, [names[row] for row in split.unlabelled]


def reloaded(split, folder):
    return drawn_split(str(write_definition(Definition(**split.definition), folder)))


@pytest.mark.parametrize(
    ("names", "no_labels"),
    [
        (["1.jpg", "2.jpg"], False),
        (["DCIM/1.jpg", "DCIM/2.jpg"], False),
        (["Unlabeled/a/1.jpg", "Unlabeled/b/2.jpg"], False),
        (["1.jpg", "2.jpg", "3.jpg", "crops/4.jpg", "edits/5.jpg"], False),
        (["0.jpg", "2020/1.jpg", "2021/may/2.jpg"], True),
        (["labelled/a/1.jpg", "unlabelled/2.jpg"], True),
    ],
)
def test_a_folder_without_labels_is_one_pile(tmp_path, capsys, names, no_labels):
    folder = fill(tmp_path / "photos", *names, "ncdbench-labels.csv")
    split = drawn_split(str(folder), default_setting="ncd", no_labels=no_labels)
    assert named(split) == ({}, names) and split.truth is None
    assert (split.definition["setting"], split.definition["known_classes"]) == ("gcd", [])
    assert reloaded(split, tmp_path).definition == split.definition
    assert not capsys.readouterr().err


@pytest.mark.parametrize("text", ["image,label\na.jpg,\nb.jpg,\n", "Path\nb.jpg\na.jpg", "a.jpg\r\nb.jpg\r\n"])
def test_a_manifest_without_labels_is_one_pile(tmp_path, text):
    (fill(tmp_path, "a.jpg", "b.jpg") / "m.csv").write_text(text)
    assert named(drawn_split(str(tmp_path / "m.csv"))) == ({}, ["a.jpg", "b.jpg"])


def test_a_benchmark_can_lose_its_labels(tmp_path):
    split = drawn_split("digits", no_labels=True)
    assert split.definition["counts"] == {"labelled": 0, "unlabelled": 1442, "test": 0} and split.truth is None
    assert reloaded(split, tmp_path).definition == split.definition


@pytest.mark.parametrize(
    ("options", "message"), [({"setting": "ncd"}, "no labelled image"), ({"validate": True}, "has 0")]
)
def test_options_that_need_labels_say_so(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        drawn_split(str(fill(tmp_path, "1.jpg")), **options)


@pytest.mark.parametrize("labels", [[7, 8, None], [7, 8, -1], ["7", "8 ", ""], pd.array([7, 8, pd.NA], "Int64")])
def test_a_frame_is_a_manifest(tmp_path, labels):
    frame = pd.DataFrame({"Label": labels, "image": [tmp_path / "c.jpg", "b.jpg", "a.jpg"]})
    assert named(split_of_table(table_of(frame, tmp_path))) == ({"b.jpg": "8", "c.jpg": "7"}, ["a.jpg"])


def test_a_frame_with_other_columns_is_refused():
    with pytest.raises(UserError, match="--label-column"):
        table_of(pd.DataFrame({"image": ["a.jpg"], "camera": ["north"]}))


def test_a_labelled_table_becomes_a_benchmark(tmp_path):
    table = table_of_labels(FileImages(tmp_path, list("stuvwxyz")), np.arange(8) % 4)
    split = split_of_table(table, "mine", setting="ncd", known=3)
    assert split.definition["name"] == "mine-known3" and named(split)[1] == ["v", "z"]
    assert len(split_of_table(table, no_labels=True).unlabelled) == 8


def test_labels_on_top_add_correct_and_remove(tmp_path):
    names = ["labelled/cat/1.jpg", "labelled/dog/2.jpg", *(f"unlabelled/{n}.jpg" for n in (3, 4, 5, 6))]
    plain = drawn_split(str(fill(tmp_path / "photos", *names)))
    split = with_labels(plain, {names[0]: "dog", names[2]: "arctic\u00a0fox", names[3]: ""}, {names[4]})
    assert named(split) == ({names[0]: "dog", names[1]: "dog", names[2]: "arctic fox"}, [names[3], names[5]])
    assert split.definition["known_classes"] == ["dog", "arctic fox"]
    assert split.definition["digest"] != plain.definition["digest"]
    again = reloaded(split, tmp_path)
    assert again.definition == split.definition and named(again) == named(split)
    assert with_labels(plain, {names[0]: "cat"}) is plain
    with pytest.raises(UserError, match="gone.jpg"):
        with_labels(plain, {"gone.jpg": "cat"})


def test_labels_on_top_of_a_benchmark_keep_its_truth(pets):
    split = with_labels(drawn_split(str(pets), setting="ncd"), {"train/f/00.jpg": "f"})
    classes = split.definition["known_classes"] + split.definition["novel_classes"]
    assert classes == list("abcfde") and split.definition["setting"] == "gcd"
    assert [name.split("/")[1] for name in named(split)[1]] == [
        classes[label] for label in reveal(split.truth).unlabelled
    ]
