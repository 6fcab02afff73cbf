import re
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text()


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "notebook"}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert "UNO" in Path("site/index.html").read_text() and list(Path("runs").glob("*/onestart-*/result.json"))
