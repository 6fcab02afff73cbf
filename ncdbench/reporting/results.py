"""Finding result files and reading them. One that cannot be used is named, never fatal."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, field_validator

from ncdbench.errors import UserError
from ncdbench.reporting.papers import HEADINGS

TABULATED = {key for headings in HEADINGS.values() for key in headings}
NOT_A_RUN = re.compile(r"(pretrain|estimate)-[0-9a-f]+")


class Recipe(BaseModel):
    # A field that a later version adds must still keep its runs apart.
    model_config = ConfigDict(extra="allow")

    preset: str
    backbone: str
    image_size: int | None = None
    views: int | str | None = None
    store_bits: int | None = None
    precision: str | None = None
    epochs: int | None = None
    pretrain_epochs: int | None = None

    def __str__(self) -> str:
        phrases = {
            "preset": "preset {}",
            "backbone": "{}",
            "image_size": "{} px",
            "views": "{} views",
            "store_bits": "stored in {} bits",
            "precision": "{}",
            "mixed_precision": "mixed precision",
            "epochs": "{} epochs",
            "pretrain_epochs": "{} pretraining epochs",
        }
        return ", ".join(
            phrases[name].format(value) if name in phrases else f"{name} {value}"
            for name, value in self
            if value is not None
        )


class ClassCount(BaseModel):
    classes: int
    source: Literal["true", "given", "estimated"]
    estimator: str | None = None


class Split(BaseModel):
    base_name: str
    known: int
    labelled_fraction: float | None = None
    imbalance: float | None = None


class Digests(BaseModel):
    split: str
    weights: str | None
    images: str | None = None


class Result(BaseModel):
    """The fields of result.json that a report reads."""

    format: Literal[1]
    run: str
    method: str
    data: str
    setting: Literal["ncd", "gcd"]
    seed: int
    variant: str = ""
    overrides: dict[str, Any]
    adapted: bool = False
    recipe: Recipe
    paper_recipe: bool = False
    config: dict[str, Any]
    k: ClassCount
    split: Split
    validation: bool = False
    skipped_images: list[Any] = []
    digests: Digests
    approximations: list[str] = []
    command: str
    versions: dict[str, Any] = {}
    device: str
    seconds: FiniteFloat = Field(ge=0)
    metrics: dict[str, FiniteFloat]
    citation: dict[str, Any] | None = None
    sees_class_names: bool = False

    @field_validator("metrics")
    @classmethod
    def _are_fractions(cls, metrics: dict[str, float]) -> dict[str, float]:
        for key, value in metrics.items():
            if key in TABULATED and abs(value) > 1 + 1e-6:
                raise ValueError(f"{key} is {value}, which is not a fraction")
        return metrics


def read_results(places: Iterable[Path]) -> tuple[dict[Path, Result], dict[Path, str]]:
    """The results in these files and folders, and the reason for each one that was skipped."""
    results: dict[Path, Result] = {}
    skipped: dict[Path, str] = {}
    for path in _result_files(places, skipped):
        try:
            results[path] = Result.model_validate(json.loads(path.read_bytes()))
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "the file"
            skipped[path] = f"not a result that this version reads ({field}: {first['msg']})"
        except (ValueError, RecursionError) as error:
            skipped[path] = f"not valid JSON ({error})"
        except OSError as error:
            skipped[path] = f"cannot be read ({error.strerror})"
    return results, skipped


def _result_files(places: Iterable[Path], skipped: dict[Path, str]) -> Iterator[Path]:
    seen = set()

    def is_new(folder: Path, name: str) -> bool:
        """Links and overlapping arguments reach one place twice."""
        status = folder.stat()
        identity = status.st_dev, status.st_ino, name
        new = identity not in seen
        seen.add(identity)
        return new

    def unreadable(error: OSError) -> None:
        skipped[Path(error.filename)] = f"cannot be read ({error.strerror})"

    for place in places:
        if not place.exists():
            raise UserError(f"{place} does not exist. Give the folder that `ncdbench discover --out` wrote to.")
        if not place.is_dir():
            if is_new(place.parent, place.name):
                yield place
            continue
        # Runs are often linked in from a scratch disk.
        for name, subfolders, files in os.walk(place, onerror=unreadable, followlinks=True):
            folder = Path(name)
            subfolders.sort()
            if not is_new(folder, ""):
                subfolders.clear()
            elif "result.json" in files:
                if is_new(folder, "result.json"):
                    yield folder / "result.json"
            elif "config.json" in files and not NOT_A_RUN.fullmatch(folder.name):
                skipped[folder] = "unfinished; repeat its command to resume it"
