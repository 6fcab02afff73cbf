"""Labels stay with their pictures, and survive what people and spreadsheets do to their file."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from ncdbench import UserError
from ncdbench.data import versions
from ncdbench.data.finding import Finder, read_labels
from ncdbench.data.labels_file import Entry, LabelsFile
from ncdbench.pipeline.labelling import usual_labels_file, with_labels_file
from tests.helpers import drawn_split


def shoot(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    patches = np.random.default_rng(seed).integers(0, 256, (5, 7, 3), np.uint8)
    Image.fromarray(patches).resize((280, 200), Image.Resampling.BICUBIC).save(path, quality=95)


def card(folder, seed=0):
    for shot in range(4):
        shoot(folder / f"{shot}.jpg", [seed, shot])
    return folder


@pytest.fixture
def photos(tmp_path):
    return card(tmp_path / "photos")


@pytest.fixture
def labelled(tmp_path):
    def read(data, labels=None, **columns):
        options = SimpleNamespace(out=tmp_path / "runs", labels=labels, image_column=None, label_column=None)
        vars(options).update(columns)
        split = with_labels_file(drawn_split(data), options)
        classes = split.definition["known_classes"]
        return {split.images.names[row]: classes[n] for row, n in zip(split.labelled, split.labels, strict=True)}

    return read


def finder_of(folder):
    split = drawn_split(folder)
    return Finder(split.images, split.unlabelled)


def save(folder, labels, path=None):
    """As the page and `suggest` do."""
    finder, file = finder_of(folder), LabelsFile.read(path or folder / "ncdbench-labels.csv")
    file.put([(None, finder.entry(finder.images.names.index(name), label)) for name, label in labels.items()])
    file.write()
    return file.path


@pytest.mark.parametrize(
    ("table", "address"),
    [
        ("labels.csv", "card1/0.jpg"),
        ("card2/labels.csv", "card1/0.jpg"),
        ("card1/labels.csv", "0.jpg"),
        ("labels.csv", "{top}/card1/0.jpg"),
        ("labels.csv", "E:\\card1\\0.jpg"),
        ("labels.csv", "ejected/0.jpg"),
    ],
)
def test_another_cards_labels_are_left_out(tmp_path, labelled, capsys, table, address):
    card(tmp_path / "card1", 1), card(tmp_path / "card2", 2)
    (tmp_path / table).write_text(f"image,label\n{address.format(top=tmp_path)},fox\n")
    assert labelled(tmp_path / "card2", tmp_path / table) == {}
    assert "left out" in capsys.readouterr().err


@pytest.mark.parametrize("address", ["0.JPG", "photos/0.jpg", "{top}/photos/0.jpg", "D:\\photos\\0.jpg", "copy/9.jpg"])
def test_other_ways_to_the_same_picture_are_followed(tmp_path, photos, labelled, address):
    shoot(tmp_path / "copy/9.jpg", [0, 0])
    (tmp_path / "labels.csv").write_text(f"image,label\n{address.format(top=tmp_path)},fox\n")
    assert labelled(photos, tmp_path / "labels.csv") == {"0.jpg": "fox"}


@pytest.mark.parametrize("origin", ["saved", "asked", "typed"])
def test_a_new_photo_under_an_old_name_has_no_label(photos, labelled, capsys, origin):
    path = photos / "ncdbench-labels.csv"
    if origin == "typed":
        path.write_text("image,label\n0.jpg,fox\n")
    else:
        save(photos, {"0.jpg": "fox" if origin == "saved" else ""})
        path.write_text(path.read_text().replace("0.jpg,,", "0.jpg,fox,"))
    if origin != "asked":
        assert labelled(photos) == {"0.jpg": "fox"}
    (photos / "0.jpg").rename(photos.parent / "old.jpg")
    shoot(photos / "0.jpg", 99)
    assert labelled(photos) == labelled(photos) == {} and "other pictures" in capsys.readouterr().err
    (photos.parent / "old.jpg").rename(photos / "old.jpg")
    assert labelled(photos) == {"old.jpg": "fox"}
    path.write_text("image,label,fingerprint\n0.jpg,fox,any\n")
    assert labelled(photos) == {"0.jpg": "fox"}


def test_a_photo_that_was_saved_again_keeps_its_label(photos, labelled):
    save(photos, dict.fromkeys(["0.jpg", "1.jpg", "2.jpg", "3.jpg"], "fox"))
    first, second, third, fourth = (Image.open(photos / f"{n}.jpg").copy() for n in range(4))
    first.save(photos / "0.jpg", quality=60)
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    second.save(photos / "1.jpg", exif=exif)
    third.save(photos / "2.png"), (photos / "2.jpg").unlink()
    fourth.paste("black", (90, 60, 114, 84))  # the same scene, with an animal on a hundredth of it
    fourth.save(photos / "3.jpg")
    assert labelled(photos) == dict.fromkeys(["0.jpg", "1.jpg", "2.png"], "fox")


def test_a_label_stays_with_a_picture_that_was_not_stretched_when_it_was_given(photos, labelled):
    Image.fromarray(np.arange(1024, dtype=np.uint16).reshape(32, 32)).save(deep := photos / "deep.png")
    plain = int.from_bytes(hashlib.sha256(deep.read_bytes()).digest()[:8], "little")
    assert plain not in finder_of(photos).fingerprints.values()
    (photos / "ncdbench-labels.csv").write_text(f"image,label,checked,fingerprint\ndeep.png,cell,yes,x{plain:016x}\n")
    assert labelled(photos) == {"deep.png": "cell"}


def test_junk_among_copies_means_neither_the_original_nor_a_new_photo(photos):
    shutil.copy(photos / "0.jpg", photos / "copy.jpg")
    path = save(photos, {"copy.jpg": "junk"})
    assert list(read_labels([path], finder_of(photos), ())) == [4]
    shoot(photos / "copy.jpg", 99)
    assert read_labels([path], finder_of(photos), ()) == {}


@pytest.fixture
def cards(tmp_path):
    """Two read-only folders with one last name."""
    folders = [card(tmp_path / name / "DCIM", seed) for seed, name in enumerate("ab")]
    for folder in folders:
        folder.chmod(0o555)
    return folders


def test_read_only_folders_of_one_name_keep_their_labels_apart_also_after_a_move(tmp_path, cards, labelled):
    for folder, label in zip(cards, ("fox", "owl"), strict=True):
        save(folder, {"0.jpg": label}, usual_labels_file(drawn_split(folder), tmp_path / "runs"))
    assert len(list(tmp_path.glob("runs/DCIM/*.csv"))) == 2
    (tmp_path / "b").rename(tmp_path / "c")
    assert (labelled(cards[0]), labelled(tmp_path / "c/DCIM")) == ({"0.jpg": "fox"}, {"0.jpg": "owl"})


@pytest.mark.parametrize("has_fingerprints", [True, False])
def test_a_file_under_the_plain_name_is_read_for_its_own_folder_alone(tmp_path, cards, labelled, has_fingerprints):
    (run := tmp_path / "runs/DCIM/refine-1").mkdir(parents=True)
    (run / "config.json").write_text(json.dumps({"data": str(cards[1]), "root": "data", "backbone": "tiny"}))
    mark = f"x{finder_of(cards[1]).fingerprints[0]:016x}" * has_fingerprints
    (run.parent / "ncdbench-labels.csv").write_text(f"image,label,checked,fingerprint\n0.jpg,owl,yes,{mark}\n")
    assert (labelled(cards[0]), labelled(cards[1])) == ({}, {"0.jpg": "owl"})


ROWS = ["0.jpg,fox,", "1.jpg,fox,", "2.jpg,owl,", "3.jpg,owl,"]
ALL = {"0.jpg": "fox", "1.jpg": "fox", "2.jpg": "owl", "3.jpg": "owl"}


@pytest.mark.parametrize("place", range(5))
def test_the_header_may_have_been_sorted_to_any_line(photos, labelled, place):
    lines = ["My survey", *ROWS[:place], "image,label,note", *ROWS[place:]]
    (photos / "ncdbench-labels.csv").write_text("\n".join(lines))
    assert labelled(photos) == ALL
    assert save(photos, {}).read_text().splitlines() == ["My survey", "image,label,note", *ROWS]


@pytest.mark.parametrize(
    "notes",
    [['"5 inch', "", "", ""], ['"5 inch', "", '6"', ""], ['"a', '"b', "", '"c'], ['"two\nlines, or, so"', "", "", ""]],
)
def test_a_quote_in_the_users_own_column_swallows_nothing(photos, labelled, notes):
    rows = "".join(f"{row}{note}\n" for row, note in zip(ROWS, notes, strict=True))
    (photos / "ncdbench-labels.csv").write_text(f"image,label,note\n{rows}")
    assert labelled(photos) == ALL
    written = pd.read_csv(save(photos, {}), keep_default_na=False)
    assert list(written["note"]) == [note.strip('"') if "\n" in note else note for note in notes]


@pytest.mark.parametrize(
    ("label", "encoding"), [("капуста", "cp1251"), ("kůň", "cp1250"), ("Möwe", "mac_roman"), ("ÅÄÖ", "cp1252")]
)
def test_a_code_pages_bytes_stay_as_they_were_whether_or_not_it_is_guessed(photos, capsys, label, encoding):
    (path := photos / "ncdbench-labels.csv").write_bytes(f"image,label\n0.jpg,{label}\n".encode(encoding))
    before = save(photos, {"1.jpg": "fox"}).read_bytes()
    assert f"0.jpg,{label},".encode(encoding) in before and b"1.jpg,fox" in before
    assert "is a guess" in capsys.readouterr().err
    with pytest.raises(UserError, match="CSV UTF-8"):
        save(photos, {"2.jpg": "🦊"})
    assert path.read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="modes are POSIX's")
def test_earlier_versions_are_kept_within_a_bound_and_as_private_as_the_file(tmp_path):
    (path := tmp_path / "labels.csv").write_text("image,label\nmine.jpg,fox\n")
    path.chmod(0o600)
    file = LabelsFile.read(path)
    for click in range(40):
        before = path.read_text()
        file.put([(None, Entry(f"{click}.jpg", "owl"))])
        file.write()
    kept = versions.versions_of(path)
    assert (kept[0].read_text(), kept[-1].read_text()) == ("image,label\nmine.jpg,fox\n", before)
    assert 11 <= len(kept) <= 12 and {each.stat().st_mode & 0o777 for each in [path, *kept]} == {0o600}


@pytest.mark.parametrize("separator", ",;\t|")
def test_what_was_saved_is_what_is_read_after_any_changes(tmp_path, separator):
    random, words = np.random.default_rng(0), ["a;b;c", "x, y", '5" nail', '"q', "=1", "a|b|c|d", "猫", "", "label"]
    (path := tmp_path / "labels.csv").write_text(f"Birds; May, 2020\nimage{separator}label\n")
    file, expected = LabelsFile.read(path), []
    for size in (1, 1, 150, 3, 120, 1):
        for _ in range(size):
            entry = Entry(f"{random.choice(words)}{len(expected)}.jpg", str(random.choice(words)), True, len(expected))
            place = int(random.integers(len(expected))) if expected and random.random() < 0.3 else None
            file.put([(place, entry)])
            expected[slice(len(expected), None) if place is None else slice(place, place + 1)] = [entry[:4]]
        file.write()
        assert [entry[:4] for entry in LabelsFile.read(path).entries()] == expected


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        *(("007", "7"), ("1.10", "1.1"), ("1E5", "1.00E+05"), ("SEPT2", "02-Sep"), ("12-25", "Dec-25")),
        *(("3-4", form) for form in ("03-Apr", "4-Mar", "03. Apr", "2027-03-04", "3/4/2027", "3/4/27")),
    ],
)
def test_what_a_spreadsheet_made_of_a_class_is_no_new_class(photos, labelled, capsys, name, changed):
    path = save(photos, {"0.jpg": name, "1.jpg": "8"})
    path.write_text(path.read_text().replace(f",{name},", f",{changed},"))
    assert labelled(photos) == labelled(photos) == {"0.jpg": name, "1.jpg": "8"}
    save(photos, {"2.jpg": "owl"})
    assert labelled(photos)["0.jpg"] == name
    assert f"'{changed}' as '{name}' ({path}, line 2)" in capsys.readouterr().err


def test_a_date_that_could_be_two_classes_is_refused_and_one_of_none_is_named(photos, labelled, capsys):
    path = save(photos, {"0.jpg": "3-4", "1.jpg": "4-3"})
    path.write_text("image,label\n0.jpg,03-Apr\n")
    with pytest.raises(UserError, match="line 2.*'3-4' or '4-3'"):
        labelled(photos)
    path.write_text("image,label\n0.jpg,05-Jun\n")
    assert labelled(photos) == {"0.jpg": "05-Jun"}
    assert "look like dates" in capsys.readouterr().err


def test_words_for_no_label_and_unnamed_clusters_are_no_classes(photos, labelled):
    (path := photos / "ncdbench-labels.csv").write_text("image,label\n0.jpg,?\n1.jpg,None\n2.jpg,Novel-007\n3.jpg,A\n")
    assert labelled(photos) == {"3.jpg": "A"}
    assert read_labels([path], finder_of(photos), ())[2].label == "novel-007"


def test_a_class_that_an_earlier_page_named_none_stays(photos, labelled):
    marks = finder_of(photos).fingerprints
    rows = "".join(f"{n}.jpg,{label},yes,x{marks[n]:016x}\n" for n, label in enumerate(["None", "NA", "a", "A"]))
    (photos / "ncdbench-labels.csv").write_text(f"image,label,checked,fingerprint\n{rows}")
    assert list(labelled(photos).values()) == ["None", "NA", "a", "A"]
    (photos / "ncdbench-labels.csv").unlink()
    save(photos, {"0.jpg": "None"})
    assert labelled(photos) == {"0.jpg": "None"}


def test_labels_may_be_in_memory_or_in_a_workbook(photos, labelled, tmp_path):
    frame = pd.DataFrame({"shot": ["0.jpg", "1.jpg", "2.jpg"], "mine": [7, 8, None], "hers": list("xyz")})
    frame.to_excel(book := tmp_path / "l.xlsx", index=False)
    expected = {"0.jpg": "7", "1.jpg": "8"}
    assert labelled(photos, {"0.jpg": 7, photos / "1.jpg": "8", Path("2.jpg"): None}) == expected
    assert labelled(photos, frame.set_index("shot")["mine"]) == expected
    assert labelled(photos, frame, label_column="mine") == labelled(photos, book, label_column="mine") == expected
    with pytest.raises(UserError, match="--label-column"):
        labelled(photos, book)
    with pytest.raises(UserError, match="only as CSV"):
        LabelsFile.read(book, label_column="mine").write()
