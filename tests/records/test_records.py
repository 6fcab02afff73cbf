import json
from pathlib import Path

import pytest

from ncdbench import UserError
from ncdbench.records.folder import RunFolder
from ncdbench.records.upgrade import upgrade

RELEASED = Path(__file__).parents[1] / "released/format-1/digits/ours-akt-1cd2079f8b"


def test_a_result_is_read_whole_and_says_where_it_lies_now():
    stored = json.loads((RELEASED / "result.json").read_text())
    stored["config"]["adapter_stage"] = 0  # a later key
    assert RunFolder.open(RELEASED).result.as_dict() == stored | {"run": str(RELEASED)}


def test_an_old_config_gets_the_values_that_its_run_had():
    config = upgrade({"format": 1, "config": {"tree_points": 9, "trained": True}})["config"]
    assert config == {"tree_points": 9, "trained": True, "size_power": 1.0, "sides_apart": False, "screened": False}


def test_names_in_no_encoding_survive(tmp_path):
    result = RunFolder.open(RELEASED).result.as_dict() | {"names": ["caf\udce9"], "command": "x \udce9"}
    (tmp_path / "result.json").write_text(json.dumps(result))
    folder = RunFolder(tmp_path)
    folder.finish(folder.read())
    assert folder.read().names == ["caf\udce9"]


@pytest.mark.parametrize(("text", "cause"), [("{", "JSON"), ("[]", "no record"), (json.dumps({"format": 2}), "later")])
def test_an_unreadable_record_names_the_cause(tmp_path, text, cause):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        RunFolder(tmp_path).read()
