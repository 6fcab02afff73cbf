import pytest

from ncdbench.data.folders import read_folder
from ncdbench.data.manifest import read_manifest
from ncdbench.data.sheet import read_sheet
from ncdbench.data.text import read_text
from ncdbench.errors import UserError


@pytest.mark.parametrize("label", ["猫", "Чиж", "é", "ß", "🦊", "고양이", "قط", "α", "ǅ¤§", "x encoding: cp1252 é"])
@pytest.mark.parametrize("end", ["", "\n", "\nb.jpg,dog\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_as_it_was_written(tmp_path, label, end, encoding):
    (tmp_path / "m.csv").write_bytes(f"image,label\na.jpg,{label}{end}".encode(encoding))
    assert read_text(tmp_path / "m.csv") == f"image,label\na.jpg,{label}{end}"


WESTERN = ["é", "à", "Größe", "Rødhals", "niño’s", "5 €", "città", "naïve", "½", "Œil", "ÅÄÖ", "bœuf", "ñandú", "a × b"]


@pytest.mark.parametrize("label", WESTERN)
@pytest.mark.parametrize("end", ["", "\r", "\r\n"])
def test_what_excel_saves_on_windows_is_read(tmp_path, label, end):
    (tmp_path / "m.csv").write_bytes(f"image;label\r\na.jpg;{label}{end}".encode("cp1252"))
    assert read_text(tmp_path / "m.csv") == f"image;label\r\na.jpg;{label}{end}"


@pytest.mark.parametrize(("start", "line"), [("utf-8", 2), ("utf-8-sig", 1)])
def test_rows_added_in_another_encoding_are_refused(tmp_path, start, line):
    (tmp_path / "m.csv").write_bytes("image,label\na.jpg,Möwe\n".encode(start) + "b.jpg,Möwe\n".encode("cp1252"))
    with pytest.raises(UserError, match=f"line {line} is in UTF-8, and others are not"):
        read_text(tmp_path / "m.csv")


LOOK_ALIKE = ["épi noir", "épi\u00a0noir", "épi  noir", "e\u0301pi noir", "épi\u202fnoir\u200e", "é\u00adpi\u3000noir"]


def test_labels_that_look_alike_are_one_class(touch):
    folder = touch(*(f"{label}/1.jpg" for label in LOOK_ALIKE), "other/1.jpg")
    assert read_folder(folder).classes == ["other", "épi noir"]
    rows = "".join(f"{label}/1.jpg,{label}\n" for label in LOOK_ALIKE)
    (folder / "m.csv").write_text(f"image,label\n{rows}", encoding="utf-8")
    assert read_manifest(folder / "m.csv").classes == ["épi noir"]


def test_a_table_is_found_under_a_title(tmp_path):
    (tmp_path / "t.csv").write_text("Birds, 2020, all\n\nNote, if any;File name;COUNT\nx, y;a.jpg;2\n;;\n;b.jpg\n")
    assert read_sheet(tmp_path / "t.csv").frame().to_dict("index") == {
        4: {"Note, if any": "x, y", "File name": "a.jpg", "COUNT": "2"},
        6: {"Note, if any": "", "File name": "b.jpg", "COUNT": ""},
    }


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["капуста"]),
        ("cp1251", ["морковь", "Чиж"]),
        ("cp1250", ["łoś", "żubr"]),
        ("cp1250", ["ježek", "kůň", "čáp"]),
        ("mac_roman", ["Möwe", "Größe"]),
        ("mac_roman", ["chèvre", "épi"]),
        ("cp1254", ["ağaç", "karınca", "kuş"]),
        ("cp1255", ["חתול", "ציפור"]),
        ("cp1256", ["حمامة", "الثعلب"]),
        ("cp932", ["いぬ", "スズメ"]),
    ],
)
def test_a_code_page_is_read_after_any_amount_of_plain_text_and_said_to_be_a_guess(tmp_path, capsys, encoding, labels):
    text = "image,label\n" + "plain.jpg,cat\n" * 20_000 + "".join(f"a.jpg,{label}\n" for label in labels)
    (tmp_path / "m.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "m.csv") == text
    assert f"line 20002 reads '{labels[0]}'" in capsys.readouterr().err
