import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from ncdbench.data import cub, download, inat21
from ncdbench.data.registry import Request
from ncdbench.errors import UserError

CUB = {
    "attributes.txt": b"",
    "CUB_200_2011/classes.txt": b"1 001.A\n2 002.B\n",
    "CUB_200_2011/images.txt": b"1 001.A/x.jpg\n2 002.B/y.jpg\n",
    "CUB_200_2011/image_class_labels.txt": b"2 2\n1 1\n",
    "CUB_200_2011/train_test_split.txt": b"1 1\n2 0\n",
}


@pytest.fixture
def read_cub(tmp_path, monkeypatch):
    def read(archive, allowed=True):
        monkeypatch.setattr(cub, "ARCHIVE", archive)
        return cub.read(Request(tmp_path, allowed))

    return read


def left_in(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]


def test_two_readers_share_one_download(serve, read_cub):
    archive = serve("cub.tgz", CUB)
    with ThreadPoolExecutor(2) as pool:
        tables = list(pool.map(read_cub, [archive, archive]))
    assert serve.asked == ["/cub.tgz"]
    for table in tables:
        assert (table.labels.tolist(), table.is_test.tolist()) == ([0, 1], [False, True])


def test_a_failed_download_leaves_nothing_and_can_be_repeated(serve, read_cub, tmp_path):
    archive = serve("cub.tgz", CUB)
    with pytest.raises(UserError, match="checksum"):
        read_cub(replace(archive, md5s=("0" * 32,)))
    with pytest.raises(UserError, match="404"):
        read_cub(replace(archive, url=archive.url + ".gone"))
    assert left_in(tmp_path) == []
    assert read_cub(archive).classes == ["001.A", "002.B"]


@pytest.fixture
def megabyte(serve, monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0,) * 5)
    return serve("cub.tgz", CUB | {"CUB_200_2011/noise": random.Random(0).randbytes(1_000_000)})


def test_a_download_goes_on_for_as_long_as_it_makes_progress(serve, read_cub, megabyte):
    serve.most_bytes = 2**15
    assert read_cub(megabyte).classes == ["001.A", "002.B"] and len(serve.asked) == 31


@pytest.mark.parametrize(("resumes", "most_bytes"), [(True, 900_000), (False, 2_000_000)])
def test_a_download_that_gets_no_further_stops_and_the_next_run_goes_on(serve, read_cub, megabyte, resumes, most_bytes):
    serve.most_bytes, serve.resumes = 2**17, False
    with pytest.raises(UserError, match="go on from where it stopped"):
        read_cub(megabyte)
    assert len(serve.asked) == 6
    serve.most_bytes, serve.resumes = most_bytes, resumes
    assert read_cub(megabyte).classes == ["001.A", "002.B"] and len(serve.asked) == 7


def test_a_download_that_was_killed_after_its_last_byte_is_used(serve, read_cub, megabyte, tmp_path):
    (tmp_path / "cub").mkdir()
    shutil.copy(serve.folder / "cub.tgz", tmp_path / "cub/.cub.tgz.download")
    serve.most_bytes = 1
    assert read_cub(megabyte).classes == ["001.A", "002.B"] and len(serve.asked) == 1


def test_an_archive_of_something_else_is_not_left_unpacked(serve, read_cub, tmp_path):
    for _ in range(2):
        with pytest.raises(UserError, match="cub.tgz does not hold cub"):
            read_cub(serve("cub.tgz", {"holiday/a.txt": b""}))
    assert left_in(tmp_path) == ["cub.tgz"]


def test_a_member_outside_the_folder_is_refused(serve, read_cub, tmp_path):
    with pytest.raises(UserError, match="Cannot unpack"):
        read_cub(serve("cub.tgz", CUB | {"../../escaped": b"x"}))
    assert left_in(tmp_path) == ["cub.tgz"]


def test_without_downloads_only_an_archive_at_hand_is_used(serve, read_cub, tmp_path):
    archive = serve("cub.tgz", CUB)
    with pytest.raises(UserError, match=f"download {archive.url} into"):
        read_cub(archive, allowed=False)
    whole = (serve.folder / "cub.tgz").read_bytes()
    (tmp_path / "cub.tgz").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError, match="Cannot unpack"):
        read_cub(archive, allowed=False)
    shutil.copy(serve.folder / "cub.tgz", tmp_path)
    assert len(read_cub(archive, allowed=False).labels) == 2
    assert serve.asked == []


def test_an_incomplete_copy_is_not_overwritten(serve, read_cub, touch):
    mine = touch("cub/CUB_200_2011/mine.txt") / "cub/CUB_200_2011"
    with pytest.raises(UserError, match="incomplete copy"):
        read_cub(serve("cub.tgz", CUB))
    assert left_in(mine) == ["mine.txt"]


def test_a_large_download_needs_consent(serve, read_cub, monkeypatch):
    archive = serve("cub.tgz", CUB, size=6e9)
    monkeypatch.delenv(download.CONSENT, raising=False)
    monkeypatch.setattr("sys.stdin.isatty", lambda: False)
    with pytest.raises(UserError, match="6 GB"):
        read_cub(archive)
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: "")
    with pytest.raises(UserError, match="consent"):
        read_cub(archive)
    assert serve.asked == []
    monkeypatch.setattr("builtins.input", lambda: "y")
    assert len(read_cub(archive).labels) == 2


def test_inat21_extracts_only_the_species_asked_for(serve, tmp_path, monkeypatch):
    for constant, part in (("TRAIN_ARCHIVE", "train_mini"), ("TEST_ARCHIVE", "val")):
        members = {f"{part}/{species}/{species}.jpg": b"" for species in "abc"}
        monkeypatch.setattr(inat21, constant, serve(f"{part}.tar.gz", members))
    table = inat21.read(Request(tmp_path, True, ["a", "c"]))
    assert table.images.names == ["train_mini/a/a.jpg", "train_mini/c/c.jpg", "val/a/a.jpg", "val/c/c.jpg"]
    assert "b.jpg" not in left_in(tmp_path)
    assert inat21.read(Request(tmp_path, True, ["a", "b"])).classes == ["a", "b"]
    assert len(serve.asked) == 2


def test_inat21_categories_come_from_the_small_annotation_archive(serve, touch, monkeypatch):
    root = touch("coco/val.json")
    categories = [{"id": id, "supercategory": "Birds", "image_dir_name": f"{id}_x"} for id in (10, 9)]
    content = json.dumps({"images": [{"id": 1}], "categories": categories, "annotations": []}).encode()
    monkeypatch.setattr(inat21, "CATEGORY_ARCHIVE", serve("val.json.tar.gz", {"val.json": content}))
    assert inat21.read_species(Request(root, True)) == {"Birds": ["9_x", "10_x"]}
