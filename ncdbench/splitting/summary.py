"""What `make-splits` prints."""

from typing import Any

import pandas as pd

from ncdbench.class_names import some

# Labelled / unlabelled images. docs/data.md says where each figure comes from.
LITERATURE = {
    "cifar10": {"ncd": "25K / 25K", "gcd": "12.5K / 37.5K"},
    "cifar100-50": {"ncd": "25K / 25K"},
    "cifar100-80": {"ncd": "40K / 10K", "gcd": "20K / 30K"},
    "cub": {"ncd": "3.0K / 3.0K", "gcd": "1.5K / 4.5K"},
    "cars": {"ncd": "4.0K / 4.1K", "gcd": "2.0K / 6.1K"},
    "aircraft": {"ncd": "3.3K / 3.3K", "gcd": "1.7K / 5.0K"},
    "herbarium19": {"ncd": "17.7K / 16.5K", "gcd": "8.9K / 25.4K"},
    "imagenet100": {"ncd": "63.7K / 63.4K", "gcd": "31.9K / 95.3K"},
}


def summary(splits: list[dict[str, Any]]) -> str:
    """The table of classes and counts, then each partition that similarity chose."""
    lines = [pd.DataFrame(map(_row, splits)).to_string(index=False)]
    for split in splits:
        if similarity := split["made"].get("similarity"):
            novel = split["made"].get("novel_super_categories", split["novel_classes"])
            lines.append(
                f"{split['name']}: distance {similarity['distance']:.4f}, rank {similarity['rank']} of "
                f"0..{similarity['partitions'] - 1}; novel: {some(novel, 10)}"
            )
    return "\n".join(lines)


def _row(split: dict[str, Any]) -> dict[str, Any]:
    counts = split["counts"] or dict.fromkeys(("labelled", "unlabelled", "test"), "-")
    literature = LITERATURE.get(split["name"], {}) if split["dataset"] else {}
    return {
        "split": split["name"],
        "setting": split["setting"],
        "known": len(split["known_classes"]),
        "novel": len(split["novel_classes"]) or "?",
        **counts,
        "papers (lab / unlab)": literature.get(split["setting"], "-"),
    }
