"""Opening a stage's record."""

import json
from pathlib import Path
from typing import Any, cast

from ncdbench.errors import UserError
from ncdbench.records.stages import EstimateRecord, PretrainRecord, Result

FORMAT = 1


def read_record(path: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        written_as = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged. Delete it to make it again.") from error
    if written_as != FORMAT:
        raise UserError(f"{path} has format {written_as}, from a later ncdbench. Upgrade to read it.")
    return record


def _read_in_place(path: Path) -> dict[str, Any]:
    """A folder may have moved since its record was written."""
    return read_record(path) | {"run": str(path.parent)}


def read_result(path: Path) -> Result:
    return cast(Result, _read_in_place(path))


def read_pretraining(path: Path) -> PretrainRecord:
    return cast(PretrainRecord, _read_in_place(path))


def read_estimate(path: Path) -> EstimateRecord:
    return cast(EstimateRecord, _read_in_place(path))
