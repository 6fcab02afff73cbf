"""Tables as other tools write them, and labels that are no classes."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from ncdbench import RefineClustering, UserError, make_splits
from ncdbench.data.folders import read_folder
from ncdbench.data.labels_file import Entry, LabelsFile
from ncdbench.data.manifest import read_manifest
from ncdbench.data.memory import table_of
from ncdbench.data.table import FileImages, table_of_classes
from ncdbench.splitting.definition import Definition, write_definition
from tests.helpers import drawn_split, split_of_table

EXPECTED = {"my site/may/a.jpg": "fox", "my site/may/b.jpg": "owl", "my site/june/c.jpg": None}
PLACES = [("my site/may", "a", "fox"), ("my site/may", "b", "owl"), ("my site/june", "c", "")]


def labels_of(table):
    labels = [table.classes[label] if label >= 0 else None for label in table.labels]
    return dict(zip(table.images.names, labels, strict=True))


def back(path):
    return path.replace("/", "\\")


def quoted(path):
    return path.replace(" ", "%20")


def choices(label):
    return label and json.dumps({"choices": [label]})


def labelbox(key, label):
    answer = {"featureId": key, "title": "Animal", "value": "animal", "answer": {"featureId": key, "title": label}}
    return json.dumps({"objects": [], "classifications": [answer]}) if label else "Skip"


TOOLS = {
    "label studio": lambda d, n, y: {"id": 1, "image": f"/data/local-files/?d={quoted(d)}/{n}.jpg", "mood": choices(y)},
    "uploaded": lambda d, n, y: {"annotator": 1, "choice": y, "image": f"/data/upload/3/0a1b2c3d-{n}.jpg"},
    "timelapse": lambda d, n, y: {"File": f"{n}.jpg", "RelativePath": back(d), "DeleteFlag": "false", "Species": y},
    "windows": lambda d, n, y: {"image": back(f"C:/Users/me/survey/{d}/{n}.JPG"), "label": y},
    "another machine": lambda d, n, y: {"image": f"/mnt/gone/{d}/{n}.jpg", "label": y},
    "bucket": lambda d, n, y: {"url": f"https://bucket.example/x/{quoted(d)}/{n}.jpg?key=1", "class": y},
    "file names alone": lambda d, n, y: {"what": f"{n}.jpg", "label": y},
    "no suffix": lambda d, n, y: {"id": n, "breed": y},
    "a lost column too": lambda d, n, y: {"original": f"raw/{n}.tif", "copy": f"{d}/{n}.jpg", "label": y},
    "labelbox": lambda d, n, y: {"External ID": f"{n}.jpg", "Label": labelbox(n, y)},
    "attributes": lambda d, n, y: {"filename": f"{n}.jpg", "label": json.dumps({"animal": y} if y else {})},
    "a list": lambda d, n, y: {"image": f"{d}/{n}.jpg", "labels": str([y] if y else [])},
}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_the_column_that_leads_to_files_is_found(touch, tool, suffix):
    path, frame = touch(*EXPECTED) / f"t.{suffix}", pd.DataFrame([TOOLS[tool](*row) for row in PLACES])
    getattr(frame, {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[suffix])(path, index=False)
    split = drawn_split(path)
    assert [split.images.names[row] for row in split.labelled] == list(EXPECTED)[:2]
    assert [split.images.names[row] for row in split.unlabelled] == list(EXPECTED)[2:]
    assert split.definition["known_classes"] == ["fox", "owl"]


def test_a_row_of_types_is_passed_over_and_other_columns_are_kept(touch):
    text = "object_id\timg_file_name\tobject_annotation_category\n[t]\t[t]\t[t]\no2\tb.jpg\t\no1\ta.jpg\tcopepod\n"
    (path := touch("a.jpg", "b.jpg") / "t.tsv").write_text(text)
    table = read_manifest(path)
    assert labels_of(table) == {"a.jpg": "copepod", "b.jpg": None}
    assert table.columns.to_dict("list") == {"object_id": ["o1", "o2"]}


@pytest.mark.parametrize(("lost", "start"), [("card1/1.jpg", ""), ("1.jpg", ""), ("E:/card1/card2/1.jpg", "E:/other/")])
def test_a_missing_photo_is_not_taken_for_its_namesake(touch, lost, start):
    path = touch("card2/1.jpg", "card2/2.jpg", "card2/3.jpg") / "t.csv"
    path.write_text(f"image,label\n{lost},x\n{start}card2/2.jpg,\n{start}card2/3.jpg,\n")
    assert labels_of(read_manifest(path))[lost] == "x"


def test_a_split_remembers_the_columns_that_were_named(touch, tmp_path):
    text = "left,right,order,genus\na.jpg,c.jpg,x,p\nb.jpg,d.jpg,y,\n"
    (path := touch("a.jpg", "b.jpg", "c.jpg", "d.jpg") / "t.csv").write_text(text)
    (made,) = make_splits(path, image_column="Right", label_column="genus", out=tmp_path / "splits")
    split = drawn_split(made["path"])
    assert (split.images.names, split.definition["known_classes"]) == (["c.jpg", "d.jpg"], ["p"])
    with pytest.raises(UserError, match="no column 'family'.*'genus'"):
        make_splits(path, image_column="right", label_column="family")


@pytest.mark.parametrize(
    ("head", "train", "validation", "test"),
    [
        ("split", "train", "val", "test"),
        ("Set", "Training", "Validation", "TESTING"),
        ("stage", "train2017", "valid", "test_set"),
        ("split", "", "dev", "holdout"),
        ("is_train", "1", "0", "0"),
        ("train", "T", "F", "F"),
        ("is_valid", "False", "True", "True"),
        ("Holdout", "", "x", "x"),
        ("in_test_set", "0.0", "1.0", "1.0"),
        ("split_name", "", "cis_val", "Test images"),
        ("subset", "NA", "valA", "test_b"),
    ],
)
@pytest.mark.parametrize("in_memory", [False, True])
def test_only_the_training_rows_are_trained_on(tmp_path, head, train, validation, test, in_memory):
    parts = [train] * 8 + [validation] * 2 + [test] * 2
    frame = pd.DataFrame({"image": [f"{n:02}.jpg" for n in range(12)], head: parts, "label": list("ab") * 6})
    frame.to_csv(tmp_path / "m.csv", index=False)
    split = split_of_table(table_of(frame, tmp_path)) if in_memory else drawn_split(tmp_path / "m.csv")
    assert sorted(split.images.names[row] for row in [*split.labelled, *split.unlabelled]) == list(frame["image"][:8])
    assert [split.images.names[row] for row in split.test] == list(frame["image"][frame[head] == test])


def read(folder, text):
    (folder / "m.csv").write_text(text, encoding="utf-8")
    return read_manifest(folder / "m.csv")


def test_several_flags_count_together(tmp_path):
    table = read(tmp_path, "image,label,is_val,is_test,is_train\na.jpg,x,0,0,1\nb.jpg,x,1,0,0\nc.jpg,x,0,1,0\n")
    assert dict(zip(table.images.names, table.is_test, strict=True)) == {"a.jpg": False, "c.jpg": True}


@pytest.mark.parametrize("column", ["is_valid 1 1 0", "train 0 0 1", "set A B C", "note test . .", "on train bus car"])
def test_a_column_that_means_something_else_is_no_split(tmp_path, column):
    head, *cells = column.split()
    table = read(tmp_path, f"image,label,{head}\n" + "".join(f"{n}.jpg,x,{cell}\n" for n, cell in enumerate(cells)))
    assert table.is_test.tolist() == [False] * 3


@pytest.mark.parametrize("head", ["split", "set", "use"])
def test_a_stray_word_does_not_send_the_test_rows_to_training(tmp_path, head):
    with pytest.raises(UserError, match="line 4: the split 'extra'"):
        read(tmp_path, f"image,label,{head}\na.jpg,x,train\nb.jpg,x,test\nc.jpg,x,extra\n")


WRITERS = {
    "write.csv": '"","image","label"\n"1","a.jpg","7"\n"2","b.jpg","7"\n"3","c.jpg",NA\n',
    "write.table": '"image" "label"\n"1" "a.jpg" "7"\n"2" "b.jpg" "7"\n"3" "c.jpg" NA\n',
    "a list with spaces": "a.jpg 7\nb.jpg 7\nc.jpg -1\n",
    "two files joined": "\ufeffimage,label\na.jpg,7\n\ufeffimage,label\nb.jpg,7\nc.jpg,\n",
    "wrapped values": "image,label\na.jpg,=\"7\"\nb.jpg,[7]\nc.jpg,b''\n",
    "decimal commas": "image;label\na.jpg;7\nb.jpg;7,0\nc.jpg;-1,0\n",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_what_programs_write_is_read(tmp_path, writer):
    assert labels_of(read(tmp_path, WRITERS[writer])) == {"a.jpg": "7", "b.jpg": "7", "c.jpg": None}


@pytest.mark.parametrize("writer", ["write.csv", "write.table"])
def test_a_table_of_r_reads_the_same_after_a_save(tmp_path, writer):
    (path := tmp_path / "l.csv").write_text(WRITERS[writer])
    file = LabelsFile.read(path)
    file.put([(None, Entry("d.jpg", "fox, red"))])
    file.write()
    assert [entry.label for entry in LabelsFile.read(path).entries()] == ["7", "7", "", "fox, red"]


def test_a_name_from_the_page_is_never_unwrapped(tmp_path):
    file, names = LabelsFile.read(tmp_path / "l.csv"), ["[3]", '{"a": 1, "b": 2}']
    file.put([(None, Entry(f"{n}.jpg", name, fingerprint=n + 1, saved="v1")) for n, name in enumerate(names)])
    file.write()
    assert [entry.label for entry in LabelsFile.read(tmp_path / "l.csv").entries()] == names


def test_row_numbers_are_no_labels(tmp_path):
    assert read(tmp_path, ",image\n0,a.jpg\n1,b.jpg\n").classes == []
    assert read(tmp_path, "Unnamed: 0,image,animal\n0,a.jpg,fox\n1,b.jpg,fox\n").classes == ["fox"]


def test_a_record_without_a_plain_label_is_no_class(tmp_path):
    with pytest.raises(UserError, match="line 2: any of 'age', 'sex' could be the label"):
        read(tmp_path, "image;label\na.jpg;{'age': 1, 'sex': 'f'}\n")


@pytest.mark.parametrize("start", ["image,class,species\na.jpg,Mammalia,", "image,label,species\na.jpg,,"])
def test_a_likelier_column_of_labels_is_named(tmp_path, capsys, start):
    read(tmp_path, f"{start}fox\n")
    assert "If they are in 'species', say so with --label-column" in capsys.readouterr().err


def test_test_images_without_labels_do_not_join_the_pile(tmp_path):
    (tmp_path / "m.csv").write_text("image,label,split\na.jpg,x,train\nb.jpg,,train\nc.jpg,,test\nd.jpg,y,test\n")
    for no_labels, pile in ((False, ["b.jpg"]), (True, ["a.jpg", "b.jpg"])):
        split = drawn_split(tmp_path / "m.csv", no_labels=no_labels)
        assert [split.images.names[row] for row in split.unlabelled] == pile
        assert "y" not in split.definition["known_classes"]


NOT_CLASSES = {
    "numbers": (["1", "1.0", "2.0", "2", "1.10", "1.1", ""], ["1", "1", "2", "2", "1.10", "1.1", None]),
    "words": (["x", "None", "nan", "NA", "-1", "?", "NULL", "#N/A", "novel-007"], ["x", *[None] * 8]),
    "more words": (["x", "n.a.", "(none)", "<NULL>", "no label", "undefined", "-999", "#NV"], ["x", *[None] * 7]),
    "apostrophes": (["Ross's gull", "Ross’s gull", "Ross's gull", ""], [*["Ross's gull"] * 3, None]),
    "from R": (["x", "y", "NA", "NA"], ["x", "y", None, None]),
    "a continent": (["EU", "NA", "NA", ""], ["EU", "NA", "NA", None]),
    "case": (["sparrow", "Sparrow", "sparrow", "a", "A", ""], ["sparrow", "sparrow", "sparrow", "a", "A", None]),
    "zeros": (["007", "7", "7", ""], ["007", "007", "007", None]),
}


@pytest.mark.parametrize("case", NOT_CLASSES)
def test_labels_mean_the_same_in_a_file_a_frame_an_array_and_the_estimator(tmp_path, case):
    typed, meant = NOT_CLASSES[case]
    frame = pd.DataFrame({"image": [f"{n}.jpg" for n in range(len(typed))], "label": typed})
    frame.to_csv(tmp_path / "m.csv", index=False)
    features = np.random.default_rng(0).normal(size=(len(typed), 8))
    for table in (read_manifest(tmp_path / "m.csv"), table_of(frame, tmp_path), table_of((features, typed))):
        assert list(labels_of(table).values()) == meant
    assert list(RefineClustering(len(typed) - 1).fit(features, typed).classes_) == sorted(set(meant) - {None})


@pytest.mark.parametrize(("y", "classes"), [(["b", np.nan, "a", None], ["a", "b"]), ([10, np.nan, 2.0, -1], [2, 10])])
def test_a_missing_value_in_a_list_is_no_class(y, classes):
    assert list(RefineClustering(3).fit(np.random.default_rng(0).normal(size=(8, 8)), y * 2).classes_) == classes


@pytest.mark.parametrize("slip", ["sparow", "sparrows", "sparorw", "sparrov", "parrow"])
def test_a_slip_is_reported_with_its_line(tmp_path, capsys, slip):
    labels = ["sparrow"] * 3 + [slip] + ["site 1", "site 1", "site 2", "type A", "type A", "type B", "swallow"]
    (tmp_path / "m.csv").write_text("image,label\n" + "".join(f"{n}.jpg,{y}\n" for n, y in enumerate(labels)))
    assert slip in read_manifest(tmp_path / "m.csv").classes
    said = capsys.readouterr().err
    assert f"'{slip}' ({tmp_path / 'm.csv'}, line 5) may be 'sparrow'" in said and said.count("may be") == 1


def test_folders_that_differ_in_case_are_one_class(touch):
    folder = touch("train/Fox/1.jpg", "train/Fox/2.jpg", "train/None/1.jpg", "test/fox/1.jpg")
    assert list(labels_of(read_folder(folder)).values()) == ["Fox", "Fox", "None", "Fox"]


def test_a_split_made_when_every_label_was_a_class_still_opens(tmp_path):
    labels = ["Fox", "fox", "NA", "NA", "NA", "None", "1", "1.0"] * 2
    names = [f"{n:02}.jpg" for n in range(len(labels))]
    pd.DataFrame({"image": names, "label": labels, "split": ["train", "test"] * 8}).to_csv(tmp_path / "m.csv")
    earlier = split_of_table(table_of_classes(FileImages(tmp_path, names), labels), "m.csv").definition
    assert drawn_split(write_definition(Definition(**earlier), tmp_path)).definition == earlier
    today = drawn_split(tmp_path / "m.csv").definition
    assert today["digest"] != earlier["digest"]
    assert drawn_split(write_definition(Definition(**today), tmp_path)).definition == today


def test_one_column_of_vectors_is_the_features(tmp_path):
    features = np.arange(36, dtype=np.float32).reshape(3, 12)
    frame = pd.DataFrame({"dino": list(features), "box": [[0, 0, 5, 5]] * 3, "size": 1, "label": ["x", None, "y"]})
    frame.to_parquet(tmp_path / "f.parquet")
    for images in (table_of(frame).images, table_of(frame["dino"]).images, drawn_split(tmp_path / "f.parquet").images):
        assert (images.features[:, 0] == features).all()
    assert labels_of(table_of(frame)) == labels_of(table_of(frame.to_dict("list"))) == {"0": "x", "1": None, "2": "y"}
    with pytest.raises(UserError, match="several columns of vectors: 'dino', 'clip'"):
        table_of(frame.assign(clip=frame["dino"]))


def test_numbers_that_describe_pictures_are_no_features(touch):
    frame = pd.DataFrame({"img_file_name": ["a.jpg"], "label": "x", **dict.fromkeys("bcdefghijk", 1.5)})
    assert table_of(frame, touch("a.jpg")).images.path(0).name == "a.jpg"


def test_pictures_may_be_a_list(tmp_path):
    assert labels_of(table_of([tmp_path / "b.jpg", "a.jpg"], tmp_path)) == {"a.jpg": None, "b.jpg": None}
    assert labels_of(table_of((["b.jpg", "a.jpg"], [3, -1]), tmp_path)) == {"a.jpg": None, "b.jpg": "3"}
    table = table_of(([Image.new("L", (4, 4), 9), Image.new("RGBA", (4, 4))], ["x", None]))
    assert labels_of(table) == {"0": "x", "1": None} and table.images.open(0).getpixel((0, 0)) == (9, 9, 9)


def test_a_tree_says_what_its_folders_were_taken_for(touch, capsys):
    drawn_split(touch(*(f"{day}/{n}.jpg" for day in ("2020-05-01", "2020-05-02") for n in range(2))))
    first = capsys.readouterr().err.splitlines()[0]
    assert first.startswith("Warning") and "(2020-05-01, 2020-05-02) are taken to be classes" in first
    assert "--no-labels" in first


def test_reading_tables_and_labels_needs_no_torch():
    code = "import sys, ncdbench.splitting.sources, ncdbench.pipeline.labelling; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
