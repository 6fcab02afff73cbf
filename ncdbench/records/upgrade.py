"""From a record that any release wrote to today's."""

from collections.abc import Mapping
from typing import Any

FORMAT = 1

# Config keys that the first records lack, with the values at which a method does what those runs did.
# They stand under a key that every config with them has, which also covers a plugin's subclass.
LATER_KEYS: dict[str, dict[str, Any]] = {
    "tree_points": {"size_power": 1.0, "sides_apart": False, "trained": False, "screened": False},
    "instance_loss": {"instance_over_tau": True},
    "sinkhorn_epsilon": {"mlp_start": "random"},
    "adapter_layers": {"adapter_stage": 0.0},
    "gcd_loss": {"unsupervised_on": "unlabelled"},
    **{switch: {switch: False} for switch in ("greedy_start", "weight_norm", "dino_start")},
}


def implied_values(config: Mapping[str, Any]) -> dict[str, Any]:
    """What the absence of a later key means in this config."""
    return {key: value for sign, values in LATER_KEYS.items() if sign in config for key, value in values.items()}


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """Raises ValueError for a format that this version does not know."""
    if record["format"] != FORMAT:
        raise ValueError(f"it has format {record['format']}, from a later ncdbench")
    config = record["config"]
    return record | {
        "config": config | {key: value for key, value in implied_values(config).items() if key not in config}
    }
