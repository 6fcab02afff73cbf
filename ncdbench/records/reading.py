"""The one way from a record's text to its value."""

import json
from typing import TypeVar

from pydantic import ValidationError

from ncdbench.records.stages import StageRecord
from ncdbench.records.upgrade import upgrade

AnyRecord = TypeVar("AnyRecord", bound=StageRecord)


def parse_record(kind: type[AnyRecord], text: str | bytes) -> AnyRecord:
    """Raises ValueError with the cause."""
    try:
        return kind.model_validate(upgrade(json.loads(text)))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from error
    except (KeyError, TypeError) as error:
        raise ValueError("it is no record of ncdbench") from error
