"""The commands of docs/guide.md and the Python of docs/collection.md run, in their order."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

import ncdbench
from ncdbench.cli import app

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLE_RUN = "runs/photos/refine-1a2b3c4d5e"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_from_a_folder_to_an_exported_collection(flat, vit_file, paint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("sorted")
    paint(tmp_path / "more-photos", {"r": 3}, noise=0.15, seed=1)
    reviewed, run = [], ""
    monkeypatch.setattr(ncdbench, "review", lambda run, **_: reviewed.append(run), raising=False)  # it waits for Ctrl+C
    for command in blocks("guide.md", "sh"):
        words = shlex.split(command.replace(EXAMPLE_RUN, run))[1:]
        if "--labels" in words:
            photos, clusters = (pd.read_csv(f"{run}/{name}.csv") for name in ("collection", "clusters"))
            colours = photos.groupby("name")["image"].first().str[0]
            clusters.assign(label=clusters["name"].map(colours)).to_csv(words[-1], index=False)
        if "--answers" in words:
            drawn = pd.read_csv("audit.csv")
            drawn.assign(label=drawn["image"].str[0]).to_csv("audit.csv", index=False)
        if "--export" in words:
            shutil.copy("more-photos/r/000.png", "photos/r-new.png")
        offline = ["--backbone", str(vit_file), "--views", "0"] * (words[0] == "discover")
        done = CliRunner().invoke(app, [*words, *offline], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        assert "--answers" not in words or "100% of the 36 photos" in done.stdout
        run = run or re.search(r"Run: (.*)", done.stdout)[1]
    assert reviewed == [Path(run)]
    assert sorted(path.parent.name + path.name[0] for path in Path("sorted").glob("*/*")) == (
        ["bb"] * 12 + ["gg"] * 12 + ["rr"] * 13
    )
    assert pd.read_csv("more.csv")["name"].tolist() == ["r"] * 3


def test_the_notebook_example(discover):
    names = {"run": discover()["run"]}
    for block in blocks("collection.md", "python"):
        exec(block, names)
    assert names["collection"].table()["name"].value_counts()["heron"] >= 11
