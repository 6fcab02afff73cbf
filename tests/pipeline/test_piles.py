"""A user's pile: no labels, flags, the labels file, lasting names and exports."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ncdbench
from ncdbench import UserError
from ncdbench.inputs import images
from ncdbench.pipeline import fit


def names_of(result):
    """The names that each colour's photos have in the whole collection."""
    table = pd.read_csv(Path(result["run"]) / "collection.csv", keep_default_na=False)
    return table.groupby(table["image"].str.split("/").str[-1].str[0])["name"].agg(set).to_dict()


def test_a_bare_folder_is_sorted_and_has_an_answer_before_any_training(flat, small, monkeypatch):
    early, train = [], fit.train

    def watched(method, data, schedule, checkpoint, title):
        early.append(pd.read_csv(checkpoint.with_name("predictions.csv")))
        return train(method, data, schedule, checkpoint, title)

    monkeypatch.setenv("NCDBENCH_CACHE", str(flat.parent / "cache"))
    monkeypatch.setattr(fit, "train", watched)
    result = ncdbench.discover(flat, **small)
    assert sorted(map(list, names_of(result).values())) == [["novel-000"], ["novel-001"], ["novel-002"]]
    assert result["sizes"] == [12, 12, 12] and result["calibrated"] is False
    assert early[0]["name"].value_counts().tolist() == [12, 12, 12]


def test_a_huge_pile_stores_the_views_of_a_sample(flat, small, monkeypatch, capsys, predictions):
    monkeypatch.setenv("NCDBENCH_CACHE", str(flat.parent / "cache"))
    monkeypatch.setattr(images, "MOST_STORED", 24)
    (flat / "ncdbench-labels.csv").write_text("image,label\nr000.png,red\n")
    result = ncdbench.discover(flat, k=3, **small)
    assert result["sampled"] == 24 and sorted(map(len, names_of(result).values())) == [1, 1, 1]
    stored = re.findall(r"Storing (\d+) views", capsys.readouterr().err)
    assert sum(map(int, stored)) == 36 + 24 * 3  # a feature of each photo, and the sample's views
    assert list(ncdbench.predict(result["run"], flat)["name"].drop(24)) == list(predictions(result)["name"])


def test_neither_folders_nor_names_reach_the_clusters(paint, tmp_path, small, outcome):
    nested = paint(tmp_path / "a/photos", dict.fromkeys("abc", 10), noise=1)
    (renamed := tmp_path / "b/photos").mkdir(parents=True)
    paths = sorted(nested.glob("*/*"))
    for number, path in zip(np.random.default_rng(0).permutation(30), paths, strict=True):
        shutil.copy(path, renamed / f"{number:02d}.png")
    first = ncdbench.discover(nested, no_labels=True, **small)
    second = ncdbench.discover(renamed, **small | {"out": tmp_path / "again"})
    assert outcome(first)["weights.safetensors"] == outcome(second)["weights.safetensors"]


def test_blank_frames_and_copies_are_flagged_and_make_no_class(flat, brief, predictions):
    for number in range(8):
        Image.new("RGB", (20, 20), (number,) * 3).save(flat / f"x{number}.png")
        shutil.copy(flat / "r000.png", flat / f"r000 copy {number}.png")
    result = ncdbench.discover(flat, **brief)
    flags = predictions(result).set_index("image")["flag"]
    assert result["k"]["classes"] == 3 and len(flags) == 52
    assert set(flags.filter(like="x")) == {"blank"} and set(flags.filter(like="copy")) == {"duplicate"}
    assert flags["r000.png"] == ""


def test_predict_doubts_a_colour_that_it_has_not_seen(flat, brief, paint, tmp_path):
    run = ncdbench.discover(flat, **brief)["run"]
    table = ncdbench.predict(run, paint(tmp_path / "new", dict.fromkeys("rgbyc", 10), noise=0.15, seed=1))
    shares = (table["flag"] == "unfamiliar").groupby(table["image"].map(lambda path: Path(path).parent.name)).mean()
    assert shares[["y", "c"]].min() == 1 and shares[["r", "g", "b"]].mean() < 0.3


@pytest.mark.parametrize(
    "text",
    [
        "image,label\nr000.png,Rot\ng000.png,Grün\n",
        "My labels\n\nLABEL;Note;Image\r\nRot;x;r000.png\r\n;;\r\nGrün ;;./g000.png\r\n;;b000.png",
        "r000.png\tRot\ng000.png\tGrün\nr001.png\trot\n",
    ],
)
def test_an_answer_grows_to_its_whole_cluster(flat, brief, text):
    (flat / "ncdbench-labels.csv").write_text(text, encoding="utf-8")
    assert names_of(ncdbench.discover(flat, **brief)) == {"r": {"Rot"}, "g": {"Grün"}, "b": {"novel-000"}}


def test_a_label_follows_its_photo_and_mistakes_are_named(flat, brief, capsys):
    labels = flat / "ncdbench-labels.csv"
    labels.write_text("image,label\nr000.png,red\nb000.png,Junk\nlost.png,red\n")
    ncdbench.discover(flat, **brief)
    assert "lost.png" in capsys.readouterr().err
    (flat / "old").mkdir()
    (flat / "r000.png").rename(flat / "old/renamed.png")
    table = pd.read_csv(Path(ncdbench.discover(flat, **brief)["run"]) / "collection.csv", index_col="image")
    assert len(table) == 36
    assert table[table["source"] == "user"]["name"].to_dict() == {"b000.png": "junk", "old/renamed.png": "red"}
    labels.write_text("image,label\ng000.png,red\ng000.png,green\n")
    with pytest.raises(UserError, match="g000.png is 'red' and 'green'"):
        ncdbench.discover(flat, **brief)


def test_suggest_never_asks_twice_and_its_answers_name_everything(flat, brief, tmp_path):
    run, ask = ncdbench.discover(flat, **brief)["run"], tmp_path / "ask.csv"
    first = ncdbench.suggest(run, 3, out=ask)
    assert sorted(first["image"].str[0]) == ["b", "g", "r"]
    assert pd.read_csv(ask, dtype=object, keep_default_na=False).equals(first)
    assert list(first)[:4] == ["image", "label", "guess", "picture"] and first["guess"].nunique() == 3
    assert first["picture"][0] == (flat / first["image"][0]).as_uri()
    assert len({*first["image"], *ncdbench.suggest(run, 100)["image"]}) == 36 and ncdbench.suggest(run, 1).empty
    first.assign(label=first["image"].str[0]).to_csv(ask, index=False)
    result = ncdbench.discover(flat, labels=ask, **brief)
    assert result["k"]["classes"] == 3 and names_of(result) == {colour: {colour} for colour in "rgb"}


def test_clusters_keep_their_names_when_classes_arrive(flat, brief, paint, tmp_path, capsys):
    before = names_of(ncdbench.discover(flat, **brief))
    for path in paint(tmp_path / "more", dict.fromkeys("rgbyc", 12), noise=0.15, seed=1).glob("[yc]/*"):
        path.rename(flat / f"{path.parent.name}{path.name}")
    after = names_of(ncdbench.discover(flat, k=5, **brief))
    assert {colour: after[colour] for colour in "rgb"} == before
    assert after["y"] | after["c"] == {"novel-003", "novel-004"}
    assert "New: novel-003, novel-004" in capsys.readouterr().err


def test_a_collection_that_is_all_labelled_exports(flat, brief, tmp_path):
    rows = "".join(f"{path.name},{path.name[0]}\n" for path in flat.iterdir())
    (flat / "ncdbench-labels.csv").write_text(f"image,label\n{rows}")
    ncdbench.discover(flat, export=tmp_path / "done", export_as="copies", **brief)
    assert (tmp_path / "done/g/g003.png").read_bytes() == (flat / "g003.png").read_bytes()
    assert not (tmp_path / "done/g/g003.png").is_symlink() and len(list(tmp_path.glob("done/*/*"))) == 36


def test_every_kind_of_export_holds_the_users_names_and_the_models(flat, brief, tmp_path):
    (flat / "ncdbench-labels.csv").write_text("image,label\nr000.png,CON\nb000.png,junk\n")
    for kind in ("links", "fiftyone", "label-studio"):
        ncdbench.discover(flat, export=tmp_path / kind, export_as=kind, **brief)
    assert (tmp_path / "links/_CON/r005.png").readlink() == Path("../../photos/r005.png")
    labels = json.loads((tmp_path / "fiftyone/labels.json").read_text())["labels"]
    assert labels.keys() == {path.stem for path in tmp_path.glob("fiftyone/data/*")} and len(labels) == 35
    assert (labels["r000"]["attributes"]["source"], labels["r001"]["label"]) == ("user", "CON")
    tasks = json.loads((tmp_path / "label-studio/tasks.json").read_text())
    assert [task["data"]["original"] for task in tasks if "annotations" in task] == ["r000.png"]


def test_the_validation_of_a_pile_estimates_its_count_and_gives_an_interval(paint, tmp_path, brief):
    paint(tmp_path / "own/labelled", dict.fromkeys("rgby", 8), noise=0.15)
    paint(tmp_path / "own", {"unlabelled": 3}, seed=1)
    result = ncdbench.discover(tmp_path / "own", validate=True, **brief)
    assert (result["k"]["source"], result["metrics"]["gcd/all"]) == ("estimated", 1)
    # Wilson's bound for n of n right is n / (n + 1.96 ** 2).
    assert (result["interval"]["images"], result["interval"]["low"]) == (24, pytest.approx(0.862, abs=1e-3))


def test_an_estimated_count_gives_the_run_of_that_count(colours, small, outcome):
    options = small | {"set": {"precision": "fp32"}}
    auto = ncdbench.discover(colours, "uno", k="auto", **options)
    assert outcome(ncdbench.discover(colours, "uno", k=auto["k"]["classes"], **options)) == outcome(auto)
