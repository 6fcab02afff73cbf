"""The labels file, as photos come, go and are copied."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import ncdbench
from ncdbench import UserError
from ncdbench.curation.album import Album
from ncdbench.records.folder import RunFolder
from ncdbench.reviewing.session import Session


@pytest.fixture
def discover(flat, brief):
    return lambda data=flat, **options: ncdbench.discover(data, **brief | options)


def session_of(result):
    session = Session(Album(RunFolder.open(result["run"])))
    return session, {session.album.image(photo): photo for photo in range(len(session.points))}


def users(result):
    table = pd.read_csv(Path(result["run"]) / "collection.csv", index_col="image")
    return table[table["source"] == "user"]["name"].to_dict()


def test_a_named_file_adds_to_the_usual_one_and_is_missed_when_left_out(flat, discover, tmp_path, capsys):
    (flat / "ncdbench-labels.csv").write_text("image,label\nr000.png,red\ng000.png,gren\n")
    (tmp_path / "ask.csv").write_text("image,label\ng000.png,green\n")
    result = discover(labels=tmp_path / "ask.csv")
    assert users(result) == {"r000.png": "red", "g000.png": "green"}
    assert session_of(result)[0].board.checked.sum() == 2
    discover()
    assert "Add --labels" in capsys.readouterr().err


def test_deleting_a_copy_that_is_junk_leaves_the_original_alone(flat, discover):
    shutil.copy(flat / "r000.png", flat / "copy.png")
    session, photo = session_of(discover())
    session.label([photo["copy.png"]], "junk")
    (flat / "copy.png").unlink()
    assert users(discover()) == {}


def test_a_row_that_was_copied_in_a_spreadsheet_and_the_users_columns_stay(flat, discover):
    (labels := flat / "ncdbench-labels.csv").write_text("image,label,longitude,note\nb000.png,,-5,'=1+1\n")
    session, photo = session_of(discover())
    session.label([photo["r000.png"]], "red")
    _, first, second = labels.read_text().splitlines()
    assert first.startswith("b000.png,,-5,'=1+1")
    labels.write_text(labels.read_text() + second.replace("r000", "r001"))
    assert users(discover()) == {"r000.png": "red", "r001.png": "red"}


def test_sorting_a_photo_into_a_folder_beats_the_name_of_its_cluster(flat, discover, tmp_path):
    (data := tmp_path / "own").mkdir()
    flat.rename(data / "unlabelled")
    session, _ = session_of(discover(data))
    session.name("novel-000", "first")
    typical = session.album.image(session.board.members["first"][0])
    (data / "labelled/mine").mkdir(parents=True)
    (data / typical).rename(data / "labelled/mine/x.png")
    assert users(discover(data)) == {"labelled/mine/x.png": "mine"}


def test_a_read_only_folder_keeps_its_labels_among_the_runs(flat, discover, brief):
    (flat / "ncdbench-labels.csv").write_text("image,label\nr000.png,red\n")
    flat.chmod(0o555)
    for name in ("g000.png", "b000.png"):
        session, photo = session_of(discover())
        session.label([photo[name]], name[0])
    flat_users = users(discover())
    flat.chmod(0o755)
    assert flat_users == {"r000.png": "red", "g000.png": "g", "b000.png": "b"}
    assert "g000" in (brief["out"] / "photos/ncdbench-labels.csv").read_text()


def test_a_validation_holds_out_the_files_classes(flat, discover):
    rows = "".join(f"{path.name},{path.name[0]}\n" for path in flat.glob("?00[0-7].png"))
    (flat / "ncdbench-labels.csv").write_text(f"image,label\n{rows}")
    assert discover(validate=True)["split"]["counts"] == {"labelled": 8, "unlabelled": 16, "test": 0}


def test_an_update_in_ncd_keeps_the_pile_out_of_the_known_classes(paint, discover, tmp_path):
    paint(tmp_path / "own/labelled", {"red": 6})
    paint(tmp_path / "own/unlabelled", dict.fromkeys("rgb", 6), seed=1)
    session, _ = session_of(discover(tmp_path / "own", setting="ncd", k=3))
    session.update()
    assert len(session.board.members["red"]) == 6


def test_a_dataframes_run_says_why_it_cannot_be_opened(flat, discover):
    result = discover(pd.DataFrame({"image": sorted(map(str, flat.iterdir())), "label": ["b"] + [None] * 35}))
    with pytest.raises(UserError, match="in a program's memory"):
        ncdbench.inspect(result["run"])
