import os

import numpy as np
import pytest
from PIL import Image

from ncdbench.data import check, decode
from ncdbench.data.check import scan_images
from ncdbench.data.decode import UnreadableImage, open_picture
from ncdbench.data.table import ArrayImages, FileImages

NOISE = np.random.RandomState(0).randint(0, 256, (64, 64, 3), np.uint8)


def scanned(images, rows):
    found = scan_images(images, rows, quiet=True)
    return found.fingerprints, found.problems


def palette_picture():
    picture = Image.new("P", (8, 8), 1)
    picture.putpalette([0, 0, 0, 10, 200, 30])
    return picture


@pytest.mark.parametrize(
    ("name", "picture", "options", "colour"),
    [
        ("grey.png", Image.new("L", (8, 8), 90), {}, (90, 90, 90)),
        ("palette.gif", palette_picture(), {}, (10, 200, 30)),
        ("clear.png", palette_picture(), {"transparency": 1}, (255, 255, 255)),
        ("alpha.png", Image.new("RGBA", (8, 8), (0, 0, 0, 128)), {}, (127, 127, 127)),
        ("grey-alpha.png", Image.new("LA", (8, 8), (0, 0)), {}, (255, 255, 255)),
        ("cmyk.JPG", Image.new("CMYK", (8, 8), (255, 0, 0, 0)), {}, (0, 255, 255)),
        ("deep.png", Image.new("I;16", (8, 8), 0x8000), {}, (128, 128, 128)),
        ("deep.tiff", Image.new("I;16B", (8, 8), 0x4040), {}, (64, 64, 64)),
        ("float.tif", Image.new("F", (8, 8), 0.25), {}, (64, 64, 64)),
        ("鳥.webp", Image.new("RGB", (8, 8), (1, 2, 3)), {"lossless": True}, (1, 2, 3)),
    ],
)
def test_a_picture_reads_as_a_viewer_shows_it(tmp_path, name, picture, options, colour):
    picture.save(tmp_path / name, **options)
    read = open_picture(tmp_path / name)
    assert read.mode == "RGB"
    assert np.abs(np.asarray(read) - np.array(colour)).max() <= 1


@pytest.mark.parametrize("name", ["turned.jpg", "turned.tif", "turned.webp"])
def test_exif_rotation_is_applied(tmp_path, name):
    picture = Image.new("RGB", (32, 16))
    picture.paste("white", (0, 0, 16, 16))
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise: the left half goes to the top
    picture.save(tmp_path / name, exif=exif)
    read = np.asarray(open_picture(tmp_path / name))
    assert read.shape == (32, 16, 3)
    assert read[4, 8, 0] > 240 and read[28, 8, 0] < 15


def test_a_jpeg_is_decoded_smaller_but_not_below_the_side(tmp_path):
    Image.new("RGB", (800, 400)).save(tmp_path / "a.jpg")
    assert open_picture(tmp_path / "a.jpg", min_side=90).size == (200, 100)


def test_heic_reads_with_the_extra_and_is_named_without(tmp_path, monkeypatch):
    heif = pytest.importorskip("pillow_heif")
    heif.from_pillow(Image.new("RGB", (64, 32))).save(tmp_path / "a.HEIC")
    assert open_picture(tmp_path / "a.HEIC").size == (64, 32)
    monkeypatch.setattr(decode, "_formats", lambda: ("JPEG", "PNG"))
    with pytest.raises(UnreadableImage, match=r"a.HEIC.*ncdbench\[heic\]"):
        open_picture(tmp_path / "a.HEIC")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_every_unreadable_picture_gets_its_reason(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "good.jpg")
    whole = (tmp_path / "good.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[:-500])
    (tmp_path / "text.jpg").write_text("hello")
    (tmp_path / "huge.pbm").write_bytes(b"P4 12000 10001 ")
    (tmp_path / "copy.jpg").write_bytes(whole)
    names = ["good.jpg", "cut.jpg", "text.jpg", "huge.pbm", "gone.jpg", "copy.jpg"]
    prints, problems = scanned(FileImages(tmp_path, names), np.array([5, 4, 3, 2, 1, 0]))
    assert sorted(problems) == [1, 2, 3, 4]
    for row, words in {1: "truncated", 2: "not a picture", 3: "120 million", 4: "No such file"}.items():
        assert words in problems[row]
    assert prints.dtype == np.uint64 and prints[0] == prints[5] != 0


def test_a_second_check_decodes_only_what_changed(tmp_path, monkeypatch):
    images, rows = FileImages(tmp_path, ["a.bmp", "b.bmp"]), np.arange(2)
    for name in images.names:
        Image.fromarray(NOISE).save(tmp_path / name)
    before, _ = scanned(images, rows)
    times = (tmp_path / "b.bmp").stat()
    Image.fromarray(NOISE[::-1]).save(tmp_path / "new.bmp")
    os.utime(tmp_path / "new.bmp", ns=(times.st_atime_ns, times.st_mtime_ns))  # the same size and date
    (tmp_path / "new.bmp").replace(tmp_path / "b.bmp")
    opened = []
    monkeypatch.setattr(check, "open_picture", lambda path, min_side: opened.append(path.name) or Image.open(path))
    after, _ = scanned(images, rows)
    assert opened == ["b.bmp"]
    assert after[0] == before[0] and after[1] != before[1]


def test_arrays_are_fingerprinted_by_their_pixels():
    prints, problems = scanned(ArrayImages(np.stack([NOISE, NOISE[::-1], NOISE]), "abc"), np.arange(3))
    assert prints[0] == prints[2] != prints[1] and not problems
