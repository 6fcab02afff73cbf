"""What decides a stage's outcome, and so its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ncdbench import files
from ncdbench.records.stages import Setting


@dataclass(frozen=True)
class Identity:
    """What all stages on one data set share."""

    out: Path
    data: str  # the split's name
    setting: Setting
    seed: int
    recipe: dict[str, Any]
    digests: dict[str, str]  # of the split, the starting weights and the images

    def folder(self, stage: str, config: Any) -> Path:
        """Where a stage with this config belongs."""
        decisive = [stage, config, self.setting, self.recipe, self.digests, self.seed]
        return self.out / self.data / f"{stage}-{files.digest(decisive)[:10]}"
