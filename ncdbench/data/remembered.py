"""What this machine last saw in a labels file, for what the file itself cannot say."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ncdbench import files


def recall(path: Path, topic: str) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(_note(path, topic).read_bytes())
    return None


def remember(path: Path, topic: str, value: Any) -> None:
    if (value or None) != (recall(path, topic) or None):
        with suppress(OSError):
            files.write_text(_note(path, topic), json.dumps(value))


def _note(path: Path, topic: str) -> Path:
    return files.cache_root() / "labels" / f"{files.digest([str(path.resolve()), topic])[:24]}.json"
