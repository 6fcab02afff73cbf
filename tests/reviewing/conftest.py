"""One run and one browser serve all tests. Each test starts from the files as `discover` left them."""

import shutil

import pytest
from PIL import ExifTags, Image

import ncdbench
from ncdbench.reviewing.server import Review


@pytest.fixture(scope="session")
def sorted_once(paint, vit_file, tmp_path_factory):
    """Twenty photos each of red, green and blue, and a copy of one. A file's name begins with its colour.

    Photo number n was taken on day n + 1 of May 2024, the first five of each colour with a Leica.
    """
    scratch = tmp_path_factory.mktemp("review")
    (photos := scratch / "work" / "photos").mkdir(parents=True)
    for path in paint(scratch / "painted", dict.fromkeys("rgb", 20), noise=0.15).glob("*/*"):
        exif = Image.Exif()
        exif[ExifTags.Base.Model] = "Leica" if int(path.stem) < 5 else "Pentax"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:05:{int(path.stem) + 1:02d} 12:00:00"
        Image.open(path).save(photos / f"{path.parent.name}{path.name}", exif=exif)
    Image.open(photos / "r007.png").save(photos / "r007 copy.png")
    options = {"backbone": vit_file, "views": 0, "device": "cpu", "set": {"precision": "fp32"}}
    run = ncdbench.discover(photos, k=3, out=photos.with_name("runs"), **options)["run"]
    return run, photos.parent, shutil.copytree(photos.parent, scratch / "untouched")


@pytest.fixture
def run(sorted_once, monkeypatch):
    run, work, untouched = sorted_once
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shutil.rmtree(work)
    shutil.copytree(untouched, work)
    return run


@pytest.fixture
def served(run):
    served = Review(ncdbench.collection(run))
    yield served
    served.stop()
