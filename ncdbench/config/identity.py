"""What decides a stage's outcome, and so its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ncdbench import files
from ncdbench.config.options import RunOptions
from ncdbench.config.recipe import Recipe
from ncdbench.inputs.source import Source
from ncdbench.records import Digests, Setting


@dataclass(frozen=True)
class Identity:
    out: Path
    data: str  # the split's name
    setting: Setting
    seed: int
    recipe: dict[str, Any]
    digests: Digests
    force: bool = False  # do the work again where the folder has it finished

    @classmethod
    def of(cls, source: Source, recipe: Recipe, options: RunOptions) -> Self:
        split = source.dataset.definition
        digests = Digests(split=split["digest"], weights=source.weights_digest, images=source.dataset.digest)
        out = Path(options.out).expanduser()
        return cls(out, split["name"], split["setting"], options.seed, recipe.record(), digests, options.force)

    def folder(self, stage: str, config: Any) -> Path:
        """Where a stage with this config belongs."""
        decisive = [stage, config, self.setting, self.recipe, self.digests, self.seed]
        return self.out / self.data / f"{stage}-{files.digest(decisive)[:10]}"
