"""What a run writes down about itself."""

from pathlib import Path
from typing import TYPE_CHECKING

from ncdbench import files
from ncdbench.data.table import FileImages
from ncdbench.runs.stage import Record, provenance
from ncdbench.runs.workspace import Workspace

if TYPE_CHECKING:
    from ncdbench.runs.discover import Run


def origin(space: Workspace) -> Record:
    """Where the data and the weights lay, for `predict` and `inspect`. It stays out of the shareable result."""

    def located(name: str) -> str:
        return str(Path(name).expanduser().resolve()) if Path(name).expanduser().exists() else name

    data = space.data
    images, source = space.split.images, space.definition["source"]
    if source and isinstance(images, FileImages):  # the folder or manifest itself, even when a split file led there
        folder = images.folder.absolute()
        data = str(folder / source if (folder / source).is_file() else folder)
    elif data != space.definition["dataset"]:
        data = located(data)
    return {
        "data": data,
        "root": str(files.data_root(space.options.root).resolve()),
        "backbone": located(space.backbone_source),
        "architecture": space.machinery.architecture,
    }


def describe_run(run: "Run", k: Record, stages: dict[str, float]) -> Record:
    """result.json, but for its format and metrics."""
    space, config, definition = run.space, run.config, run.space.definition
    lengths = {name: space.given.get(name) for name in ("epochs", "pretrain_epochs")}
    approximations = [
        text
        for applies, text in [
            (space.store, f"{space.views} stored views in {space.recipe['store_bits']} bits"),
            (space.bf16, "bfloat16"),
            (space.preset == "quick", "the short schedules of preset quick"),
            (lengths["epochs"] is not None, f"{lengths['epochs']} epochs"),
            (
                lengths["pretrain_epochs"] is not None,
                f"{lengths['pretrain_epochs']} epochs of pretraining",
            ),
            (space.skipped, f"{len(space.skipped)} unreadable images skipped"),
        ]
        if applies
    ]
    unchanged = definition["name"] == definition["base_name"] and not space.options.image_size
    return {
        "run": str(run.folder),
        "method": run.name,
        "data": definition["name"],
        "setting": space.setting,
        "seed": space.options.seed,
        "variant": run.variant,
        "overrides": config.overrides,
        "adapted": run.kind.published_setting not in (None, space.setting),
        "recipe": space.recipe | lengths,
        "paper_recipe": space.as_published and unchanged and not set(approximations) - {"bfloat16"},
        "config": space.recipe | config.flat(),
        "k": k,
        "split": {
            "known": len(space.known_classes),
            "novel": len(definition["novel_classes"]),
            **{key: definition[key] for key in ("base_name", "labelled_fraction", "imbalance", "counts")},
        },
        "validation": definition["validation"],
        "skipped_images": list(space.skipped),
        "digests": space.digests,
        "approximations": approximations,
        "command": run.command,
        **provenance(space.device),
        "seconds": round(stages["training"] + stages["prediction"], 2),
        "stage_seconds": {name: round(value, 2) for name, value in stages.items()},
    }
