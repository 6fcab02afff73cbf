"""What a run writes down about itself."""

from pathlib import Path

from ncdbench import files
from ncdbench.compatibility import moved
from ncdbench.config.options import Data, RunOptions
from ncdbench.config.recipe import FEATURES, backbone_of
from ncdbench.config.resolve import BackboneSettings, build
from ncdbench.data.features import FeatureRows
from ncdbench.data.table import FileImages
from ncdbench.inputs.dataset import Dataset
from ncdbench.pipeline.run import CheckedRun
from ncdbench.pipeline.stage import Record, provenance
from ncdbench.records import FORMAT, ClassCount, Result

__getattr__ = moved(__name__, "ncdbench.pipeline.workspace", "origin")


def whereabouts(given_data: Data, options: RunOptions, given: Record, dataset: Dataset) -> Record:
    """Where the data and the weights lay, for `predict` and `inspect`. It stays out of the shareable result."""

    def located(name: str) -> str:
        # Not resolved: a link, as in Hugging Face's cache, has the suffix and the neighbours that its target lacks.
        return str(Path(name).expanduser().absolute()) if Path(name).expanduser().exists() else name

    definition, images = dataset.definition, dataset.split.images
    data = str(given_data) if isinstance(given_data, str | Path) else None
    if data and (source := definition["source"]) and isinstance(images, FileImages):
        # The folder or manifest itself, even when a split file led there.
        folder = images.folder.absolute()
        data = str(folder / source if (folder / source).is_file() else folder)
    elif isinstance(images, FeatureRows):
        data = str(images.file.absolute()) if images.file else None
    elif data and data != definition["dataset"]:
        data = located(data)
    return {
        "data": data,
        "root": str(files.data_root(options.root).resolve()),
        "backbone": FEATURES if isinstance(images, FeatureRows) else located(backbone_of(options, definition)[0]),
        "labels": options.labels and located(str(options.labels)),
        "architecture": build(BackboneSettings, given).architecture,
    }


def recorded_config(run: CheckedRun) -> Record:
    framing = {"framing": "whole"} if run.dataset.training.pictures.whole and run.recipe.image_size else {}
    return run.identity.recipe | framing | run.config.flat()


def describe_run(run: CheckedRun, k: ClassCount, stages: dict[str, float]) -> Result:
    """result.json, with its metrics still empty."""
    recipe, config, definition, skipped = run.recipe, run.config, run.dataset.definition, run.dataset.skipped
    lengths = {name: run.given.get(name) for name in ("epochs", "pretrain_epochs")}
    stored = f"{recipe.views} stored views" if recipe.views else "centre views stored"
    approximations = [
        text
        for applies, text in [
            (recipe.store_bits, f"{stored} in {recipe.store_bits} bits"),
            (recipe.precision == "bf16", "bfloat16"),
            (recipe.precision == "int8", "a trunk in 8-bit integers"),
            (recipe.mixed_precision, "training in mixed precision"),
            (recipe.preset == "quick", "the short schedules of preset quick"),
            (lengths["epochs"] is not None, f"{lengths['epochs']} epochs"),
            (lengths["pretrain_epochs"] is not None, f"{lengths['pretrain_epochs']} epochs of pretraining"),
            (skipped, f"{len(skipped)} unreadable images skipped"),
        ]
        if applies
    ]
    departures = run.kind.departures(config.method, recipe.trained_blocks)
    approximations += departures
    unchanged = definition["name"] == definition["base_name"] and not run.options.image_size
    result: Result = {
        "format": FORMAT,
        "run": str(run.folder),
        "method": run.name,
        "data": definition["name"],
        "setting": run.identity.setting,
        "seed": run.options.seed,
        "variant": run.variant,
        "overrides": config.overrides,
        "adapted": run.kind.published_setting not in (None, run.identity.setting) or bool(departures),
        "recipe": run.identity.recipe | lengths,
        "paper_recipe": recipe.as_published and unchanged and not set(approximations) - {"bfloat16"},
        "config": recorded_config(run),
        "k": k,
        "split": {
            "known": run.known,
            "novel": len(definition["novel_classes"]),
            "base_name": definition["base_name"],
            "labelled_fraction": definition["labelled_fraction"],
            "imbalance": definition["imbalance"],
            "counts": definition["counts"],
        },
        "validation": definition["validation"],
        "skipped_images": list(skipped),
        "digests": run.identity.digests,
        "approximations": approximations,
        "command": run.command,
        **provenance(run.source.device),
        "seconds": round(stages["training"] + stages["prediction"], 2),
        "stage_seconds": {name: round(value, 2) for name, value in stages.items()},
        "metrics": {},
    }
    if run.kind.citation:
        result["citation"] = run.kind.citation
    if run.kind.sees_class_names:
        result["sees_class_names"] = True
    return result
