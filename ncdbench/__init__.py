"""Novel class discovery and generalized category discovery for images.

Every command is a function of this package, imported on first use so that the command line starts quickly.
"""

import os
import sys
from importlib import import_module
from typing import Any

from ncdbench.errors import TrainingError, UserError

__version__ = "0.1.0"

if sys.platform == "darwin":  # MPS lacks some operations, which then run on the CPU; torch reads this on import
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")

_MODULES = {
    "make_splits": "splitting.make",
    "pretrain": "runs.pretrain",
    "discover": "runs.discover",
    "embed": "runs.embed",
    "estimate_k": "runs.estimate",
    "predict": "runs.predict",
    "inspect": "runs.examine",
    "sweep": "sweeping.sweep",
    "report": "reporting.report",
    "list_names": "listing",
}
__all__ = ["TrainingError", "UserError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ncdbench' has no attribute '{name}'")
    return getattr(import_module(f"ncdbench.{_MODULES[name]}"), name)
