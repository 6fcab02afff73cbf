import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image

from ncdbench.curation.export import export_collection
from ncdbench.data.table import FileImages
from ncdbench.errors import UserError


@pytest.fixture
def export(tmp_path):
    """Exports a photo for each file name, under its class. Each photo has a shade of its own."""

    def run(names, kind="copies"):
        (tmp_path / "photos").mkdir(exist_ok=True)
        for shade, file in enumerate(names):
            Image.new("L", (4, 4), shade).save(tmp_path / "photos" / file)
        columns = {"image": list(names), "name": list(names.values()), "source": "model", "confidence": 0.5, "flag": ""}
        images = FileImages(tmp_path / "photos", list(names))
        export_collection(tmp_path / "out", pd.DataFrame(columns, dtype=object), images, range(len(names)), kind)
        return tmp_path / "out"

    return run


def shown(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*"))


SIX = {f"{number}.png": "ab"[number % 2] for number in range(6)}
KILLED = """
import os, sys, pandas as pd
from pathlib import Path
from ncdbench.curation.export import export_collection
from ncdbench.data.table import FileImages

def kill(event, arguments):
    if event == sys.argv[1] and str(arguments[int(sys.argv[2])]).endswith("3.png"):
        os._exit(9)

names = [f"{number}.png" for number in range(6)]
sys.addaudithook(kill)
table = pd.DataFrame({"image": names, "name": list("aaabbb")})
export_collection(Path("out"), table, FileImages(Path("photos"), names), range(6), "copies")
"""


@pytest.mark.parametrize("moment", [("os.remove", "0"), ("shutil.copyfile", "0"), ("os.rename", "1")])
def test_a_killed_export_is_replaced_unless_a_copy_was_edited(export, tmp_path, moment):
    out = export(SIX)
    assert subprocess.run([sys.executable, "-c", KILLED, *moment], cwd=tmp_path).returncode == 9
    edited = next(out.glob("*/[!.]*.png"))
    edited.write_bytes(edit := edited.read_bytes()[::-1])
    with pytest.raises(UserError, match=f"{edited.name} is not from an export, or was edited since"):
        export(SIX)
    assert edited.read_bytes() == edit
    edited.rename(tmp_path / "mine.png")
    assert shown(export({"0.png": "c"})) == ["c", "c/0.png", "collection.csv"]


def test_a_copy_that_is_edited_while_the_export_goes_on_is_kept(export, tmp_path, monkeypatch):
    copy = shutil.copyfile

    def copy_while_editing(source, target):
        if source.name == "5.png":
            (tmp_path / "out/a/0.png").write_text("edited")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", copy_while_editing)
    export(SIX)
    with pytest.raises(UserError, match="was edited since"):
        export(SIX)


def test_a_table_that_is_open_in_a_spreadsheet_does_not_stop_the_export(export, monkeypatch, capsys):
    out, unlink = export(SIX), os.unlink

    def unlink_unless_open(path, **options):
        if Path(path).name == "collection.csv":
            raise PermissionError(13, "The file is being used by another process")
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", unlink_unless_open)
        export({"0.png": "c"})
    assert shown(out) == ["c", "c/0.png", "collection.csv", "collection.ncdbench-new.csv"]
    assert "open in another program" in capsys.readouterr().err
    assert shown(export({"0.png": "d"})) == ["collection.csv", "d", "d/0.png"]


def test_every_class_and_photo_gets_a_name_of_its_own_that_any_system_can_open(export):
    classes = ["a/b", "a:b", "CON", "con.x", "..", "end. ", ".hidden", "Thumbs.db", "collection.csv", "Cat", "cat"]
    classes += ["caf\u00e9", "cafe\u0301", "🐦" * 100, "tab\there"]
    names = {f"{number}.png": name for number, name in enumerate(classes)}
    files = ["what?.png", "what*.png", "NUL.png", "x" * 251 + ".png", "x" * 250 + ".png", os.fsdecode(b"\xff.png")]
    out = export(names | dict.fromkeys(files, "cat"))
    table = pd.read_csv(out / "collection.csv", encoding_errors="replace", dtype=object)
    assert [Image.open(out / file).getpixel((0, 0)) for file in table["file"]] == list(range(21))
    assert [file.split("/")[0] for file in table["file"][:15]] == [
        *("a_b", "a_b-2", "_CON", "_con.x", "_", "end", "hidden", "_Thumbs.db", "collection-2.csv"),
        *("Cat", "cat-2", "caf\u00e9-2", "cafe\u0301", "🐦" * 50, "tab_here"),
    ]
    assert [file.split("/")[1] for file in table["file"][15:]] == [
        *("what_.png", "what_-2.png", "_NUL.png", "x" * 200 + ".png", "x" * 200 + "-2.png", "_.png")
    ]


def test_label_studios_pictures_lie_where_the_printed_steps_make_it_serve_them(export, capsys):
    out = export({"a b+c&d#e%.png": "cat", "кот.tif": "dog"}, "label-studio")
    steps = capsys.readouterr().err
    root, storage = (Path(steps.split(mark)[1].splitlines()[0]) for mark in ("DOCUMENT_ROOT=", "Its path is "))
    assert root in storage.parents  # Label Studio refuses a storage that is the root itself
    for shade, task in enumerate(json.loads((out / "tasks.json").read_text())):
        address = urlsplit(task["data"]["image"])
        served = root / parse_qs(address.query)["d"][0]
        assert address.path == "/data/local-files/" and served.parent == storage
        assert Image.open(served).convert("L").getpixel((0, 0)) == shade


def test_label_studio_takes_no_class_for_a_field_of_the_task(export):
    out = export({"a.png": "$5 bill", "b.png": "<b> & c"}, "label-studio")
    choices = list(ElementTree.parse(out / "interface.xml").iter("Choice"))
    assert [choice.get("alias", choice.get("value")) for choice in choices] == ["$5 bill", "<b> & c"]
    assert not any("$" in choice.get("value") for choice in choices)
