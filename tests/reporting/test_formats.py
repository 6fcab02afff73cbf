import io
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from ncdbench.errors import UserError
from ncdbench.reporting.report import report

AWKWARD = "<b>&_%|[red]*a* \\{#~^$"


@pytest.fixture
def made(add, runs):
    for data in "cub", AWKWARD:
        add("uno", 0.50, 0.52, data=data, paper_recipe=True, approximations=[AWKWARD])
        add("iic", 0.51, 0.55, data=data, adapted=True)
    add("=1+1", 0.1)
    add("[x]\n\x1b[2J", 0.1)
    return report(runs, published=True)


def test_the_terminal_cuts_nothing_when_narrow(made, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    text = made.render()
    assert max(map(len, text.splitlines())) <= 100
    assert text.count("53.0 ± 2.8†") == 2
    assert AWKWARD in text
    assert "\x1b" not in text
    assert "\x1b[1m53.0 ± 2.8†" in made.render(styled=True)


def test_wide_letters_and_a_tiny_terminal_keep_the_columns_straight(add, runs, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    add("方法", 0.5)
    add("mine", 0.4)
    lines = report(runs).render().splitlines()
    assert [line.split("0.")[0] for line in lines if line.endswith("30 s")] == ["mine    4", "方法    5"]


def test_markdown_keeps_names_as_text(made):
    html = MarkdownIt().enable("table").render(made.render("md"))
    assert "&lt;b&gt;&amp;_%|[red]*a* \\{#~^$ ACC</th>" in html
    assert html.count("<strong>53.0</strong> ± 2.8†") == 2
    assert "<li>* Adapted" in html


def test_csv_holds_numbers_and_no_formula(made):
    figures = pd.read_csv(io.StringIO(made.render("CSV")))
    uno = figures.query("method == 'uno' and data == 'cub' and metric == 'ACC'").set_index("source")
    assert uno["mean"].to_dict() == {"measured": 51, "published": 59.2, "difference": -8.2}
    assert uno.loc["measured", ["seeds", "seconds", "approximations"]].tolist() == [2, 30, AWKWARD]
    assert "'=1+1" in set(figures.method)


def test_latex_marks_the_best_and_escapes_names(made):
    text = made.render("latex")
    assert r"IIC*~\cite{li2023modeling} & \textbf{53.0}{\tiny$\pm$2.8}$^\dagger$" in text
    assert r"\textless{}b\textgreater{}\&\_\%" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(made, add, runs, tmp_path):
    made.write(tmp_path / "tables.tex")
    add("uno", 0.4, overrides={"beta": 0})
    report(runs, rows="uno (beta=0),uno", ticks=True, by_backbone=True).write(tmp_path / "ablation.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}\input{tables}"
        r"\input{ablation}\bibliographystyle{plain}\bibliography{tables}\end{document}"
    )
    typeset = ["pdflatex", "-interaction=nonstopmode"]
    for command in (typeset, ["bibtex"], typeset, typeset):
        done = subprocess.run([*command, "paper"], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout
    assert b"undefined" not in done.stdout and b"multiply" not in done.stdout


def test_a_long_note_stands_once_and_a_papers_own_bibliography_stays(made, tmp_path):
    assert made.render("latex").count("Published rows are not measured here") == 1
    (tmp_path / "paper.bib").write_text("mine")
    made.write(tmp_path / "paper.tex")
    assert (tmp_path / "paper.bib").read_text() == "mine"
    assert "fini2021unified" in (tmp_path / "paper-ncdbench.bib").read_text()


def test_the_page_sorts_and_leads_to_the_runs(made, tmp_path, visit):
    page = visit(made.write(tmp_path))
    assert page.locator("th[colspan]").all_inner_texts() == ["cub", AWKWARD]
    methods = page.locator("tbody.measured th")
    heading = page.get_by_role("button", name="ACC").last
    heading.click()
    assert methods.all_inner_texts()[:2] == ["IIC*", "UNO"]
    heading.click()
    assert methods.all_inner_texts()[:2] == ["UNO", "IIC*"]

    assert page.locator("aside:visible").count() == 0
    page.locator("details").get_by_role("link", name="53.0").first.click()
    shown = page.locator("aside:visible").inner_text()
    assert "ncdbench discover --data cub --method iic --seed 1" in shown
    assert "lr = 0.1" in shown
    page.keyboard.press("Escape")
    assert page.locator("aside:visible").count() == 0


def test_a_wrong_format_or_place_is_explained(made, runs, tmp_path):
    with pytest.raises(UserError, match="Did you mean 'html'"):
        made.render("htm")
    with pytest.raises(UserError, match="--format"):
        made.write(tmp_path / "table.xlsx")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not a plain file"):
        made.write(tmp_path / "pipe", format="md")
    with pytest.raises(UserError, match="Cannot write"):
        made.write(runs / "run-0" / "result.json" / "table.md")


def test_the_command_prints_only_the_table_and_imports_no_torch(add, runs):
    add("uno", 0.5)
    add("iic", 0.5).write_text("{")
    script = """
import sys, typer
from ncdbench.cli.report import report
try:
    typer.run(report)
finally:
    assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script, runs, "--format", "csv"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert list(pd.read_csv(io.StringIO(done.stdout))["mean"]) == [50, 0.8, 0.25]
    assert "run-1" in done.stderr
