"""Other libraries' global settings belong to the caller's program, so we change them only while we need them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Setting:
    """A module's variable that has our value inside `with setting.borrowed()`, which threads may enter together."""

    def __init__(self, module: Any, name: str, value: Any) -> None:
        self._module, self._name, self._value = module, name, value
        self._lock, self._borrowers = threading.Lock(), 0

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        with self._lock:
            if not self._borrowers:
                self._theirs = getattr(self._module, self._name)
                setattr(self._module, self._name, self._value)
            self._borrowers += 1
        try:
            yield
        finally:
            with self._lock:
                self._borrowers -= 1
                if not self._borrowers:
                    setattr(self._module, self._name, self._theirs)
