import json

import numpy as np
import pytest

from ncdbench.data.table import FileImages, Table
from ncdbench.errors import UserError
from ncdbench.splitting.definition import Definition
from ncdbench.splitting.draw import draw
from ncdbench.splitting.make import make_splits
from ncdbench.splitting.reveal import reveal
from tests.helpers import drawn_split


def folders_of(split, rows):
    return [split.images.names[row].split("/")[1] for row in rows]


@pytest.fixture
def pile(pets):
    (pets / "train").rename(pets / "labelled")
    (pets / "test").rename(pets / "unlabelled")
    return pets


def test_the_labelled_half_is_the_literatures(tmp_path):
    labels = np.append(np.arange(40000) % 2, 2)
    table = Table(FileImages(tmp_path, list(map(str, range(40001)))), list("abc"), labels, labels < 0)
    classes = {"known_classes": ["a", "b"], "novel_classes": ["c"]}
    split = Definition(name="x", base_name="x", source="x", setting="gcd", labelled_fraction=0.5, **classes)
    assert set(draw(split, table).labelled) == set(np.random.RandomState(0).permutation(40000)[:20000])


@pytest.mark.parametrize(("setting", "counts"), [("ncd", (60, 60, 12)), ("gcd", (30, 90, 12))])
def test_class_folders_become_a_benchmark(pets, setting, counts):
    split = drawn_split(str(pets), default_setting=setting)
    assert (len(split.labelled), len(split.unlabelled), len(split.test)) == counts
    assert not set(split.labelled) & set(split.unlabelled)
    assert (split.definition["name"], split.definition["known_classes"]) == ("pets", ["a", "b", "c"])
    truth = reveal(split.truth)
    for rows, labels in (
        (split.labelled, split.labels),
        (split.unlabelled, truth.unlabelled),
        (split.test, truth.test),
    ):
        assert folders_of(split, rows) == ["abcdef"[label] for label in labels]


def test_digits_match_their_shipped_split():
    assert drawn_split("digits").definition["counts"] == {"labelled": 361, "unlabelled": 1081, "test": 355}
    assert np.asarray(drawn_split("digits", setting="NCD").images.open(1)).max() == 255


def test_each_option_changes_name_and_digest(pets):
    variants = {
        "pets": {},
        "pets-known2": {"known": "2"},
        "pets-labelled0.2": {"labelled_fraction": 0.2},
        "pets-imbalance10": {"imbalance": 10},
        "pets-validation": {"validate": True},
    }
    made = [drawn_split(str(pets), **options).definition for options in variants.values()]
    assert [split["name"] for split in made] == list(variants)
    assert len({split["digest"] for split in made}) == 5 and {split["base_name"] for split in made} == {"pets"}
    assert drawn_split(str(pets), known=3, labelled_fraction=0.5, imbalance=1).definition == made[0]


def test_every_known_class_keeps_a_label(pets):
    assert sorted(drawn_split(str(pets), known=5, labelled_fraction=0.05).labels) == [0, 1, 2, 3, 4]


def test_imbalance_thins_only_the_pile(pets):
    full, thin = (drawn_split(str(pets), setting="ncd", known=2, imbalance=ratio) for ratio in (None, 27))
    assert sorted(np.bincount(reveal(thin.truth).unlabelled)[2:]) == [2, 2, 7, 20]  # 20 / 27 is raised to 2
    assert thin.labelled.tolist() == full.labelled.tolist() and set(thin.unlabelled) < set(full.unlabelled)


def test_validation_sees_no_novel_class_and_no_test_image(pets):
    split = drawn_split(str(pets), known=4, validate=True)
    assert len(split.definition["known_classes"]) == len(split.definition["novel_classes"]) == 2
    assert set(folders_of(split, [*split.labelled, *split.unlabelled])) == set("abcd") and not len(split.test)


def test_a_pile_has_no_truth_until_validation(pile):
    split = drawn_split(str(pile), default_setting="ncd")
    assert (split.definition["setting"], split.definition["novel_classes"], split.truth) == ("gcd", [], None)
    assert (len(split.labelled), len(split.unlabelled)) == (120, 12)
    assert len(drawn_split(str(pile), setting="ncd").unlabelled) == 12
    held_out = drawn_split(str(pile), validate=True)
    assert (len(held_out.labelled), len(reveal(held_out.truth).unlabelled)) == (30, 90)
    assert all(held_out.images.names[row].startswith("labelled/") for row in held_out.unlabelled)
    with pytest.raises(UserError, match="--known needs data that is all labelled"):
        drawn_split(str(pile), known=2)


@pytest.mark.parametrize("text", ["b\ne\n", "\ufeffClass\r\n E \r\n\r\n# mine\r\nb;;\r\n", '"b", "e"'])
def test_known_classes_from_a_file(pets, tmp_path, text):
    (tmp_path / "known.txt").write_text(text, encoding="utf-8")
    split = drawn_split(str(pets), setting="ncd", known=str(tmp_path / "known.txt"))
    assert split.definition["known_classes"] == ["b", "e"]
    assert split.definition["made"]["classes"] == "a list names the known classes"
    assert folders_of(split, split.unlabelled) == ["beacdf"[label] for label in reveal(split.truth).unlabelled]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": 6}, "between 1 and 5"),
        ({"known": -1}, "between 1 and 5"),
        ({"known": "half"}, "neither"),
        ({"known": "typo.txt"}, "line 2: 'bb' is not a class.*'b'"),
        ({"labelled_fraction": 50}, "at most 1"),
        ({"imbalance": float("nan")}, "ratio"),
        ({"setting": "gdc"}, "Did you mean 'gcd'"),
        ({"data": "cifar100-min"}, "Did you mean 'cifar100-mini'"),
        ({"data": "no/such"}, "does not exist"),
        ({"data": "other.json"}, "not a split file"),
    ],
)
def test_a_mistake_is_named(pets, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "typo.txt").write_text("a\nbb\n")
    (tmp_path / "other.json").write_text("[1]")
    with pytest.raises(UserError, match=message):
        drawn_split(**{"data": str(pets)} | options)


def test_a_split_file_travels_with_its_folder(pets, tmp_path):
    (made,) = make_splits(str(pets), setting="ncd", seed=3, imbalance=2, out=tmp_path / "out")
    path = made.pop("path")
    assert made == json.loads((tmp_path / "out/pets-seed3-imbalance2.json").read_text())
    assert str(tmp_path) not in json.dumps(made) and drawn_split(path).definition == made
    moved = pets.parent.rename(tmp_path / "moved") / "pets"
    with pytest.raises(UserError, match="--root"):
        drawn_split(path)
    for root in (moved, moved.parent):
        assert drawn_split(path, root=root).definition == made
    assert len(drawn_split(path, root=moved, setting="gcd").labelled) == 30


def test_changed_data_is_refused_with_what_differs(pets, tmp_path):
    path = make_splits(str(pets), out=tmp_path)[0]["path"]
    (pets / "train/e/00.jpg").rename(pets / "train/e/99.jpg")
    with pytest.raises(UserError, match="counts agree, but file names"):
        drawn_split(path)
    (pets / "train/e/99.jpg").unlink()
    with pytest.raises(UserError, match="89 unlabelled images instead of 90; e has 21 images instead of 22"):
        drawn_split(path)


def test_only_a_split_file_is_replaced(pets, tmp_path, capsys):
    make_splits(str(pets), out=tmp_path)
    make_splits(str(pets), out=tmp_path, setting="ncd")
    assert "Replacing another gcd split" in capsys.readouterr().err
    (tmp_path / "pets.json").write_text("mine")
    with pytest.raises(UserError, match="not a split file"):
        make_splits(str(pets), out=tmp_path)
    assert (tmp_path / "pets.json").read_text() == "mine"
