import json
from pathlib import Path

import pytest

from ncdbench import UserError
from ncdbench.records import Result, read_record, read_result

RELEASED = Path(__file__).parents[1] / "released/format-1/digits/ours-akt-1cd2079f8b"


def test_a_released_result_has_exactly_the_required_keys():
    assert set(read_record(RELEASED / "result.json")) == Result.__required_keys__


def test_a_result_says_where_it_lies_now():
    assert read_result(RELEASED / "result.json")["run"] == str(RELEASED)


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format": 2}), "later")])
def test_an_unreadable_record_names_the_cause(tmp_path, text, cause):
    (tmp_path / "result.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_record(tmp_path / "result.json")
