"""The list behind --names, as people type and save it."""

import pandas as pd
import pytest

from ncdbench.data.names_file import listed_names
from ncdbench.data.nouns import common_nouns
from ncdbench.errors import UserError

NAMES = ["red fox", "Grünfink", "owl"]


@pytest.mark.parametrize(
    "text",
    [
        "red fox\nGrünfink\nowl",
        "\n  red   fox \r\n\r\nGru\u0308nfink\u200b\r\nowl\r\nOwl\r\nred fox\r\n",
        "# my animals, so far\nred fox\nGrünfink\nowl\n",
        "My animals:\n- red fox\n* Grünfink\n• owl\n",
        "1. red fox\n2) Grünfink\n3: owl\n",
        "0 red fox\n1 Grünfink\n2 owl\n",
        "red fox, Grünfink, owl\n",
        "red fox;Grünfink;owl",
        "red fox,\nGrünfink,\nowl\n",
        '"red fox"\n"Grünfink"\n"owl"\n',
        "Name\nred fox\nGrünfink\nowl\n",
        "sep=;\nid;Class name;notes\n1;red fox;shy\n2;Grünfink;\n3;owl;at night\n;;\n",
        "My list,\n,\nspecies,count\nred fox,3\nGrünfink,4\nowl,1\n",
        "1\tred fox\n2\tGrünfink\n3\towl\n",
        "1, red fox\n2, Grünfink\n3, owl\n",
        '["red fox", "Grünfink", "owl"]',
        '{"0": "red fox", "1": "Grünfink", "2": "owl"}',
        "red fox\njunk\nGrünfink\nnovel-003\n?\nowl\n",
    ],
)
def test_forms_of_one_list(text, tmp_path):
    (path := tmp_path / "names.txt").write_bytes(text.encode())
    assert listed_names(path) == NAMES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding, tmp_path):
    (path := tmp_path / "names.txt").write_bytes("\r\n".join(NAMES).encode(encoding))
    assert listed_names(str(path)) == NAMES


@pytest.mark.parametrize("header", [True, False])
def test_a_workbook(header, tmp_path):
    pd.DataFrame({"name": NAMES}).to_excel(path := tmp_path / "names.xlsx", index=False, header=header)
    assert listed_names(path) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["Jaguar, the cat", "owl"],
        ["747 jet", "4 by 4", "3 wheeler"],
        ["owl", "tag", "species"],
        ["owl"],
    ],
)
def test_a_line_is_one_name(names, tmp_path):
    (path := tmp_path / "names.txt").write_text("\n".join(names))
    assert listed_names(path) == listed_names(names) == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n\n", "holds no name"),
        ("id,name,notes\n", "holds no name"),
        ("fox\tFuchs\nowl\tEule\n", "head `name`"),
        ("fox, owl, cat\ndog, emu\n", "several words on a line"),
        ("fox,owl\ndog\n", "several words on a line"),
        ('{"fox": {"legs": 4}}', "no plain list"),
        ("x" * 300, "too long"),
        ("\n".join(f"bird {number}" for number in range(2001)), "limit is 2,000"),
    ],
    ids=range(8),
)
def test_refusals(text, message, tmp_path):
    (path := tmp_path / "names.txt").write_text(text)
    with pytest.raises(UserError, match=message):
        listed_names(path)


def test_names_in_place_of_a_file():
    with pytest.raises(UserError, match="takes a file"):
        listed_names("cat,dog")


def test_the_vocabulary_has_things_and_scenes_but_no_kinds_of_people():
    nouns = set(common_nouns())
    assert {"tractor", "forest", "golden retriever", "person"} <= nouns and 2000 < len(nouns) < 3500
    assert not nouns & {"Zionist", "yakuza", "cadaver"}
