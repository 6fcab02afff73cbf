"""The labels file, as photos come, go and are copied."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import ncdbench
from ncdbench import UserError


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def users(result):
    table = pd.read_csv(Path(result["run"]) / "collection.csv", index_col="image")
    return table[table["source"] == "user"]["name"].to_dict()


def test_a_named_file_adds_to_the_usual_one_and_is_missed_when_left_out(flat, discover, desk_of, tmp_path, capsys):
    (flat / "ncdbench-labels.csv").write_text("image,label\nr000.png,red\ng000.png,gren\n")
    (tmp_path / "ask.csv").write_text("image,label\ng000.png,green\n")
    result = discover(labels=tmp_path / "ask.csv")
    assert users(result) == {"r000.png": "red", "g000.png": "green"}
    assert desk_of(result).checked() == users(result)
    assert users(discover()) == {"r000.png": "red", "g000.png": "gren"}
    assert "Add --labels" in capsys.readouterr().err


def test_deleting_a_copy_that_is_junk_leaves_the_original_alone(flat, discover, desk_of):
    shutil.copy(flat / "r000.png", flat / "copy.png")
    desk = desk_of(discover())
    desk.editor.move(desk.photos("copy.png"), "junk")
    (flat / "copy.png").unlink()
    assert users(discover()) == {}


def test_a_row_that_was_copied_in_a_spreadsheet_and_the_users_columns_stay(flat, discover, desk_of):
    (labels := flat / "ncdbench-labels.csv").write_text("image,label,longitude,note\nb000.png,,-5,'=1+1\n")
    desk = desk_of(discover())
    desk.editor.move(desk.photos("r000.png"), "red")
    _, first, second = labels.read_text().splitlines()
    assert first.startswith("b000.png,,-5,'=1+1")
    labels.write_text(labels.read_text() + second.replace("r000", "r001"))
    assert users(discover()) == {"r000.png": "red", "r001.png": "red"}


def test_sorting_a_photo_into_a_folder_beats_the_name_of_its_cluster(flat, discover, desk_of, tmp_path):
    (data := tmp_path / "own").mkdir()
    flat.rename(data / "unlabelled")
    desk = desk_of(discover(data))
    desk.editor.name("novel-000", "first")
    typical = next(image for image, name in desk.names().items() if name == "first")
    (data / "labelled/mine").mkdir(parents=True)
    (data / typical).rename(data / "labelled/mine/x.png")
    assert users(discover(data)) == {"labelled/mine/x.png": "mine"}


def test_a_read_only_folder_keeps_its_labels_among_the_runs(flat, discover, desk_of, brief):
    (flat / "ncdbench-labels.csv").write_text("image,label\nr000.png,red\n")
    flat.chmod(0o555)
    for name in ("g000.png", "b000.png"):
        desk = desk_of(discover())
        desk.editor.move(desk.photos(name), name[0])
    flat_users = users(discover(out=brief["out"].with_name("other")))
    flat.chmod(0o755)
    assert flat_users == {"r000.png": "red", "g000.png": "g", "b000.png": "b"}
    assert "g000" in next(brief["out"].glob("photos/ncdbench-labels*.csv")).read_text()


def test_a_validation_holds_out_the_files_classes(flat, discover):
    rows = "".join(f"{path.name},{path.name[0]}\n" for path in flat.glob("?00[0-7].png"))
    (flat / "ncdbench-labels.csv").write_text(f"image,label\n{rows}")
    assert discover(validate=True)["split"]["counts"] == {"labelled": 8, "unlabelled": 16, "test": 0}


def test_an_update_in_ncd_keeps_the_pile_out_of_the_known_classes(paint, discover, desk_of, tmp_path):
    paint(tmp_path / "own/labelled", {"red": 6})
    paint(tmp_path / "own/unlabelled", dict.fromkeys("rgb", 6), seed=1)
    desk = desk_of(discover(tmp_path / "own", setting="ncd", k=3))
    desk.editor.update()
    assert list(desk.names().values()).count("red") == 6


def test_a_dataframes_run_says_why_it_cannot_be_opened(flat, discover):
    result = discover(pd.DataFrame({"image": sorted(map(str, flat.iterdir())), "label": ["b"] + [None] * 35}))
    with pytest.raises(UserError, match="in a program's memory"):
        ncdbench.inspect(result["run"])


def test_a_spreadsheet_saved_late_adds_its_edits_and_erases_nothing(desk, flat, save_as_a_spreadsheet):
    desk.editor.name(desk.group("r"), "red")
    opened = read(labels := flat / "ncdbench-labels.csv").set_index("image", drop=False)
    desk.editor.name(desk.group("g"), "green")
    desk.editor.move(desk.photos("r000.png", "r001.png"), "pink")
    opened.loc[["r001.png", "r002.png"], "label"] = "rose"
    save_as_a_spreadsheet(opened, labels)
    assert desk.checked() == {"r000.png": "pink", "r001.png": "pink", "r002.png": "rose"} and desk.group("g") == "green"
    assert "decided again later" in desk.collection.notices(0)[-2]
    desk.collection.save()
    assert read(labels)["label"].value_counts().to_dict() == {"green": 12, "red": 9, "pink": 2, "rose": 1}
    opened.loc["r002.png", "label"] = "red"  # it is still open, and is saved once more
    save_as_a_spreadsheet(opened, labels)
    assert desk.names()["r002.png"] == "red" and desk.group("g") == "green"


def test_an_edit_back_to_an_earlier_label_holds_and_undo_does_not_blank_it(desk, flat, save_as_a_spreadsheet):
    desk.editor.move(desk.photos("r000.png"), "red")
    desk.editor.move(desk.photos("r000.png"), "pink")
    save_as_a_spreadsheet(read(labels := flat / "ncdbench-labels.csv").assign(label="red"), labels)
    assert desk.checked() == {"r000.png": "red"}
    desk.editor.move(desk.photos("g000.png"), "green")
    save_as_a_spreadsheet(read(labels).replace("green", "lime"), labels)
    desk.editor.undo()
    assert desk.checked() == {"r000.png": "red", "g000.png": "lime"}


def test_deleted_rows_take_their_labels_along_and_a_restored_file_brings_them_back(desk, desk_of, flat, tmp_path):
    start = desk.names()
    desk.editor.name(desk.group("r"), "red")
    desk.editor.junk(desk.photos("g000.png"))
    (labels := flat / "ncdbench-labels.csv").write_text("".join(labels.read_text().splitlines(True)[:-1]))
    assert desk.checked() == {} and desk.group("r") == "red"
    labels.rename(tmp_path / "aside.csv")
    assert desk_of({"run": desk.run}).names() == start
    (tmp_path / "aside.csv").rename(labels)
    assert desk_of({"run": desk.run}).group("r") == "red"


def test_work_survives_a_kill_before_the_file_is_written(desk, discover, flat, monkeypatch):
    monkeypatch.setattr(desk.collection, "save_soon", lambda: None)
    desk.editor.move(desk.photos("r000.png"), "red")
    assert not (flat / "ncdbench-labels.csv").exists()
    assert users(discover()) == {"r000.png": "red"} and "r000.png,red,yes" in (flat / "ncdbench-labels.csv").read_text()


def test_a_file_that_cannot_be_read_is_not_overwritten_and_stops_no_work(desk, flat):
    (labels := flat / "ncdbench-labels.csv").write_text(broken := "image,label\ng000.png,a\ng000.png,b\n")
    desk.editor.junk(desk.photos("r000.png"))
    assert labels.read_text() == broken and "two labels" in desk.collection.notices(desk.collection.version)[0]
    labels.write_text("image,label\ng000.png,a\n")
    desk.collection.save()
    assert read(labels)["label"].tolist() == ["a", "junk"] and not desk.collection.notices(desk.collection.version)


def test_work_on_top_of_a_named_file_is_saved_there_and_stays_without_it(discover, desk_of, flat, tmp_path):
    (ask := tmp_path / "ask.csv").write_text("image,label\ng000.png,green\n")
    desk = desk_of(discover(labels=ask))
    desk.editor.move(desk.photos("r000.png"), "red")
    assert read(ask)["label"].tolist() == ["green", "red"] and not (flat / "ncdbench-labels.csv").exists()
    assert users(discover()) == users(discover(labels=ask)) == {"g000.png": "green", "r000.png": "red"}


def test_labels_in_memory_reach_the_collection_and_no_file(discover, desk_of, flat):
    assert desk_of(discover(labels={"g000.png": "green"})).checked() == {"g000.png": "green"}
    assert users(discover(labels={"r000.png": "red"})) == {"r000.png": "red"}
    assert users(discover()) == {} and not (flat / "ncdbench-labels.csv").exists()


@pytest.mark.parametrize("table", ["image,label\nr000.png,Käfer\n", "name,size,label\nnovel-000,12,Käfer\n"])
def test_a_guessed_encoding_is_told_once(discover, tmp_path, capsys, table):
    discover()
    (tmp_path / "typed.csv").write_text(table, "cp1252")
    discover(labels=tmp_path / "typed.csv")
    assert " ".join(capsys.readouterr().err.split()).count("is not in UTF-8") == 1
