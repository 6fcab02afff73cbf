import os
import stat
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from ncdbench import files


@pytest.fixture
def in_excel(monkeypatch):
    """The paths in this set cannot be replaced, as on Windows while a program has them open."""
    held, rename = set(), os.replace

    def replace(source, target):
        if Path(target) in held:
            raise PermissionError(13, "Access is denied", str(source))
        rename(source, target)

    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(files, "PAUSES", (0, 0))
    return held


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open_meanwhile(tmp_path, mode):
    (path := tmp_path / "labels.csv").write_text("old")
    path.chmod(mode)
    with files.atomic(path) as partial:
        partial.write_text("new")
        assert not partial.stat().st_mode & 0o077 & ~mode
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_file_with_the_longest_name_is_written(tmp_path):
    files.write_text(path := tmp_path / ("a" * 251 + ".csv"), "text")
    assert path.read_text() == "text"


def test_a_file_in_use_stays_whole_and_the_error_says_to_close_it(tmp_path, in_excel):
    (path := tmp_path / "labels.csv").write_text("old")
    in_excel.add(path)
    with pytest.raises(files.FileInUse, match="labels.csv is open in another program.*Close it"):
        files.write_text(path, "new")
    assert [found.read_text() for found in tmp_path.iterdir()] == ["old"]


def test_a_file_that_is_held_for_a_moment_is_replaced(tmp_path, in_excel, monkeypatch):
    (path := tmp_path / "result.json").write_text("old")
    in_excel.add(path)
    monkeypatch.setattr(files, "PAUSES", (0, 1))
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=lambda pause: pause and in_excel.clear()))
    files.write_text(path, "new")
    assert path.read_text() == "new"


def test_a_table_waits_beside_one_that_is_open_and_moves_in_once_that_is_closed(tmp_path, in_excel, capsys):
    path = files.write_csv(tmp_path / "predictions.csv", pd.DataFrame({"answer": ["first"]}))
    in_excel.add(path)
    beside = files.write_csv(path, pd.DataFrame({"answer": ["last"]}))
    assert f"the new table is {beside}" in capsys.readouterr().err
    assert files.current(path).read_text() == "answer\nlast\n"
    in_excel.clear()
    assert files.current(path) == path
    assert [found.read_text() for found in tmp_path.iterdir()] == ["answer\nlast\n"]


def test_a_waiting_table_neither_erases_the_users_edit_nor_outlives_a_newer_table(tmp_path, in_excel):
    path = files.write_csv(tmp_path / "clusters.csv", pd.DataFrame({"answer": ["first"]}))
    in_excel.add(path)
    beside = files.write_csv(path, pd.DataFrame({"answer": ["second"]}))
    in_excel.clear()
    path.write_text("edited")
    os.utime(beside, (1, 1))
    assert (files.current(path), path.read_text()) == (beside, "edited")
    files.write_csv(path, pd.DataFrame({"answer": ["third"]}))
    assert files.current(path).read_text() == "answer\nthird\n"


def test_on_windows_a_folder_is_writable_if_a_file_can_be_made_in_it(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="win32"))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", lambda *_, **__: SimpleNamespace(st_mode=0o40555))  # the read-only attribute
        assert files.is_writable(tmp_path)
    assert not list(tmp_path.iterdir())
    assert not files.is_writable(tmp_path / "missing")


def test_whoever_waits_for_a_lock_says_for_whom(tmp_path, monkeypatch):
    said, waiting = [], threading.Event()
    monkeypatch.setattr(sys, "argv", ["/bin/ncdbench", "discover", "--data", "my photos"])
    monkeypatch.setattr(files, "note", lambda message: (said.append(message), waiting.set()))

    def second():
        with files.locked(tmp_path / "lock"):
            said.append("got it")

    with files.locked(tmp_path / "lock"):
        (thread := threading.Thread(target=second)).start()
        assert waiting.wait(60)
    thread.join()
    assert said[0].startswith(f"Waiting for process {os.getpid()} on ")
    assert said[0].endswith(f"(ncdbench discover --data 'my photos'), which holds {tmp_path / 'lock'}")
    assert said[1:] == ["got it"]


def test_a_table_keeps_formulas_as_text_and_a_name_in_no_encoding_as_its_bytes(tmp_path):
    columns = {"image": pd.Series([os.fsdecode(b"caf\xe9"), None], dtype=object), "=a": ["=1", "b"], "n": [-1.5, None]}
    assert files.write_csv(tmp_path / "a.csv", pd.DataFrame(columns)).read_bytes() == (
        b"image,'=a,n\ncaf\xe9,'=1,-1.5\n,b,\n"
    )
