import json

import pytest

from ncdbench.errors import UserError
from ncdbench.reporting.report import report


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"format": 2}, "format"),
        ({"metrics": {"gcd/all": float("nan")}}, "finite"),
        ({"metrics": {"gcd/all": 85}}, "not a fraction"),
        ({"metrics": {}}, "no scores"),
        ({"digests": None}, "digests"),
    ],
)
def test_an_unusable_result_is_named_and_skipped(add, runs, capsys, change, reason):
    add("uno", 0.5)
    path = add("iic", 0.5, **change)
    made = report(runs)
    assert list(made.tables[0].frame.index) == ["uno"]
    assert reason in made.skipped[path]
    assert str(path) in capsys.readouterr().err


@pytest.mark.parametrize("content", [b"", b'{"format": 1, "me', b"[]", b"\x89PNG\xff"])
def test_a_broken_file_is_skipped(add, runs, content):
    add("uno", 0.5)
    path = add("iic", 0.5)
    path.write_bytes(content)
    assert list(report(runs).skipped) == [path]


def test_only_runs_can_be_unfinished(add, runs):
    add("uno", 0.5)
    for name in "iic-0a1b", "pretrain-0a1b", "estimate-0a1b":
        (runs / name).mkdir()
        (runs / name / "config.json").write_text("{}")
    assert list(report(runs).skipped) == [runs / "iic-0a1b"]


def test_a_file_saved_by_an_editor_reads_the_same(add, runs):
    path = add("uno", 0.5)
    path.write_text(path.read_text(), encoding="utf-8-sig")
    assert report(str(path)).figures["mean"][0] == 50


def test_linked_folders_are_followed_once(add, runs, tmp_path):
    add("uno", 0.5)
    (runs / "loop").symlink_to(runs)
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "scratch").symlink_to(runs)
    made = report(tmp_path / "links")
    assert (made.figures.seeds[0], made.skipped) == (1, {})


def test_a_missing_or_empty_folder_is_an_error(runs):
    with pytest.raises(UserError, match="does not exist"):
        report(runs)
    runs.mkdir()
    with pytest.raises(UserError, match="ncdbench discover"):
        report(runs)


def test_a_json_lines_file_holds_one_result_a_line(add, runs, tmp_path):
    lines = [add("uno", score, seed=seed).read_text() for seed, score in [(0, 0.9), (1, 0.4), (0, 0.6)]]
    (kept := tmp_path / "kept").mkdir()
    (kept / "plan.jsonl").write_text("\r\n".join([*lines, "", "{"]), encoding="utf-8-sig")
    (kept / "log.jsonl").write_text(f"{json.dumps({'loss': 1})}\n" * 100)
    made = report([kept, kept / "plan.jsonl"])
    assert made.tables[0].frame.iloc[0, 0] == "50.0 ± 14.1"
    assert {path.name for path in made.skipped} == {"plan.jsonl:1", "plan.jsonl:5", "log.jsonl"}
