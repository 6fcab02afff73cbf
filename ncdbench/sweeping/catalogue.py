"""The plans that ship with the package."""

import re
import tomllib
from pathlib import Path

from ncdbench.errors import UserError, unknown

FOLDER = Path(__file__).with_name("plans")


def shipped() -> dict[str, Path]:
    """By name, with table 2 before table 10."""
    paths = sorted(FOLDER.glob("*.toml"), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(3), path.stem))
    return {path.stem: path for path in paths}


def list_plans() -> list[dict[str, str]]:
    return [
        {"name": name, "description": tomllib.loads(path.read_text("utf-8")).get("description", "")}
        for name, path in shipped().items()
    ]


def find_plan(plan: str | Path) -> tuple[Path, Path]:
    """The plan's file, and the folder that its relative paths start from."""
    path = Path(plan).expanduser()
    if path.is_file():
        return path, path.parent
    if own := shipped().get(str(plan).lower().removesuffix(".toml")):
        return own, Path()
    if path.suffix or path.name != str(plan) or path.exists():
        raise UserError(f"{plan} is not a file. Give a TOML plan, or a name from `ncdbench list plans`.")
    raise unknown("plan", str(plan), shipped())
