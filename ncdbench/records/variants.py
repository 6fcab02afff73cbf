"""The papers' ablation rows, under their names in the published tables, as `--set` values.

A row with no values is the method's default. They stand here so that a report can name them without loading a method.
"""

from collections.abc import Mapping
from typing import Any

_NAIVE: dict[str, Any] = {"adapter": False, "channel_selection": False}

VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "ours-class": {
        "class-only": {"instance_loss": False},
        "instance-only": {"class_loss": False},
        "class+instance": {},
    },
    "ours-akt": {
        "baseline": {"beta": 0.0},
        "nmi-loss": _NAIVE,
        "nmi-loss+adapter": {"channel_selection": False},
        "nmi-loss+adapter+csm": {},
        "mse-loss": {**_NAIVE, "transfer": "mse"},
        "kl-loss": {**_NAIVE, "transfer": "kl"},
        "joint-model-0-layers": {"adapter_layers": 0},
        "joint-model-1-layers": {},
        "joint-model-2-layers": {"adapter_layers": 2},
        "pairwise-baseline": {"unsupervised": "pairwise", "beta": 0.0},
        "pairwise+akt": {"unsupervised": "pairwise"},
        "ot-baseline": {"unsupervised": "ot", "beta": 0.0},
        "ot+akt": {"unsupervised": "ot"},
        "no-nsg": {"mixed_negatives": False},
        "with-nsg": {},
        "frozen-clustering": {"frozen_teacher": True},
    },
    "crkd": {"ot-loss": {"gcd_loss": "ot"}, "base-loss": {}},
}


def variant_name(method: str, overrides: dict[str, Any], variants: Mapping[str, dict[str, Any]] | None = None) -> str:
    """The row label for these changes to a method's defaults: the paper's name, or the changes spelt out."""
    if not overrides:
        return ""
    for name, values in (variants or VARIANTS.get(method, {})).items():
        if values == overrides:
            return name
    return ", ".join(f"{key}={value}" for key, value in sorted(overrides.items()))
