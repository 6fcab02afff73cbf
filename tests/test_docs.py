"""The reference is up to date, and the researcher's tutorial does what it says."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from docs import reference
from ncdbench.cli import main

DOCS = Path(__file__).parents[1] / "docs"


def test_the_reference_is_what_the_code_gives():
    for path, text in reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "Run python docs/reference.py"


def test_from_a_papers_row_to_your_own_method_in_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "notebook"}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (DOCS / "paper-to-table.md").read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else []:
            monkeypatch.setattr(sys, "argv", shlex.split(line))
            with pytest.raises(SystemExit) as ended:
                main()
            assert ended.value.code == 0, line
    rows = [line for line in Path("table.tex").read_text().splitlines() if "\\pm" in line and "&" in line]
    assert len(rows) >= 2 and "SimGCD" in "".join(rows) and "steady" in "".join(rows)
    assert "SimGCD" in Path("table.bib").read_text() or "Parametric" in Path("table.bib").read_text()
    assert len(list(Path("runs").glob("digits/simgcd-*"))) == 2  # the first seed was found again
