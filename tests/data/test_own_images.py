from pathlib import Path

import pytest

from ncdbench.data.folders import gather_images, read_folder
from ncdbench.data.manifest import read_manifest
from ncdbench.errors import UserError


def rows(table):
    labels = [table.classes[label] if label >= 0 else None for label in table.labels]
    return list(zip(table.images.names, labels, strict=True))


def test_a_pile_is_found_in_any_spelling_and_depth(touch, capsys):
    junk = ["Labeled/cat/._a.jpg", "Labeled/.DS_Store", "UNLABELLED/Thumbs.db", "__MACOSX/Labeled/x.jpg"]
    folder = touch("Labeled/cat/old/a.JPG", "Labeled/猫/b.heic", "UNLABELLED/2020/c.png", "UNLABELLED/d.cr2", *junk)
    (folder / "UNLABELLED/loop").symlink_to(folder)
    (folder / "UNLABELLED/link.png").symlink_to(folder / "UNLABELLED/2020/c.png")
    assert rows(read_folder(folder)) == [
        ("Labeled/cat/old/a.JPG", "cat"),
        ("Labeled/猫/b.heic", "猫"),
        ("UNLABELLED/2020/c.png", None),
        ("UNLABELLED/link.png", None),
    ]
    assert "1 .cr2" in capsys.readouterr().err


def test_a_doubled_folder_has_the_ids_of_a_plain_one(touch):
    table = read_folder(touch("pets/train/a/1.jpg", "pets/train/b/1.jpg", "pets/val/b/2.jpg"))
    assert table.ids == ["train/a/1.jpg", "train/b/1.jpg", "val/b/2.jpg"]
    assert table.is_test.tolist() == [False, False, True]
    assert table.images.path(2).is_file()


def test_train_can_be_a_class(touch):
    assert read_folder(touch("bus/1.jpg", "train/1.jpg")).classes == ["bus", "train"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.txt"], "holds no pictures"),
        (["labelled/a/1.jpg"], "has no unlabelled/"),
        (["a/1.jpg", "unlabelled/2.jpg"], "has no labelled/"),
        (["labelled/1.jpg", "unlabelled/2.jpg"], "no class folder"),
        (["labelled/a/1.jpg", "unlabelled/notes.txt"], "unlabelled holds no pictures"),
        (["train/a/1.jpg", "test/b/1.jpg"], "lacks: b"),
    ],
)
def test_a_wrong_layout_is_named(touch, names, message):
    with pytest.raises(UserError, match=message):
        read_folder(touch(*names))


def test_gathered_images_keep_the_names_given(touch, monkeypatch):
    monkeypatch.chdir(touch("new/b.png", "new/deep/a.jpg", "new/notes.txt", "one.jpg"))
    images = gather_images([Path("one.jpg"), Path("new"), Path("new/b.png")])
    assert images.names == ["one.jpg", "new/b.png", "new/deep/a.jpg"]
    with pytest.raises(UserError, match="two.jpg does not exist"):
        gather_images([Path("two.jpg")])


CLEAN = "image,label\np/a.jpg,007\np/b.jpg,NA\np/c.jpg,=1+1\np/café.jpg,Größe\np/e.jpg,\n"
SAVED = {
    "clean": CLEAN.encode(),
    "excel": CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CLEAN.replace("/", "\\").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "typed": CLEAN.replace("image,label", "My photos\n\n Image , LABEL\n,").replace("e.jpg,", "e.jpg").encode(),
    "commented": f"# like p/a.jpg\n{CLEAN}".encode(),
    "no header": CLEAN.removeprefix("image,label\n").encode(),
    "reordered": (
        "Class,n,File name\n,1,./p/e.jpg\nGröße,,p/café.jpg\n" + "'=1+1,,p/c.jpg\nNA,,p/b.jpg\n007,,p/a.jpg"
    ).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "m.csv").write_bytes(SAVED[form])
    assert rows(read_manifest(tmp_path / "m.csv")) == [
        ("p/a.jpg", "007"),
        ("p/b.jpg", "NA"),
        ("p/c.jpg", "=1+1"),
        ("p/café.jpg", "Größe"),
        ("p/e.jpg", None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no image"),
        ("colour,kind\nred,x", "no column of pictures"),
        ("image,label\n", "lists no image"),
        ("image,camera,width\na.jpg,x,3", "--label-column.*--no-labels.*'camera' .x., 'width'"),
        ("left,right,label\na.jpg,b.jpg,x", "'left', 'right'. Choose one with --image-column"),
        ('image,label\na.jpg,"[""x"", ""y""]"', "line 2: a photo has one label"),
        ("image,label,split\na.jpg,x,train\nb.jpg,x,fold 2", "line 3: the split 'fold 2'"),
        ("image,label,split\na.jpg,x,train\na.jpg,x,test", "line 3: a.jpg is listed twice, with the splits"),
        ("image,label\na.jpg,x\na.jpg,y", "line 3: a.jpg is listed twice"),
        ("image,label\na.jpg,x\nTotal,1", "line 3: 'Total' is no picture file"),
        ("image,label\n,x", "line 2: the label 'x' has no image"),
        ('image,label\na.jpg,"x\ny"', "line 2: a name spans several lines"),
        ("image,label,label\na.jpg,x,y", "two columns headed 'label'"),
        ("image,label\na.jpg,x,y", "line 2: more cells"),
        ('image,label\na.jpg,"x\nb.jpg,y', "quote left open"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_manifest(tmp_path / "m.csv")
