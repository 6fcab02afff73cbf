"""Saving: what a run leaves in its folder."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ncdbench import files
from ncdbench.config.options import RunOptions
from ncdbench.config.recipe import backbone_of, tower_of
from ncdbench.config.resolve import Config
from ncdbench.data.corrupted import clean_of
from ncdbench.data.features import FeatureRows
from ncdbench.data.table import FileImages
from ncdbench.evaluation.scoring import Scores
from ncdbench.inputs.arrays import ArraySource
from ncdbench.inputs.dataset import Dataset
from ncdbench.inputs.images import ImageSource
from ncdbench.inputs.towers import TwoTowers
from ncdbench.pipeline.fit import Fitted
from ncdbench.pipeline.predict import Prediction
from ncdbench.pipeline.predictions import predictions_table
from ncdbench.pipeline.pretrain import chosen_rate
from ncdbench.pipeline.run import Run
from ncdbench.pipeline.stage import common_keys
from ncdbench.records.folder import RunFolder, write_arrays
from ncdbench.records.names import numbered_names
from ncdbench.records.stages import FEATURES, ClassCount, Origin, RecipeSummary, Result, SplitSummary
from ncdbench.records.variants import variant_name
from ncdbench.training.checkpoints import save_tensors, trained_state
from ncdbench.training.hardware import has_tf32


def save_inputs(run: Run, config: Config) -> None:
    """Before the training, so that a report can tell an unfinished run."""
    options, dataset, source = run.request.options, run.inputs.dataset, run.inputs.source
    on_features = isinstance(source, ArraySource)
    origin = Origin(
        config=_recorded_config(run, config),
        data=_place_of_data(run),
        root=str(files.data_root(options.root).resolve()),
        backbone=FEATURES if on_features else _located(backbone_of(options, dataset.definition)[0]),
        labels=_located(str(options.labels)) if isinstance(options.labels, str | Path) else None,
        architecture=run.request.values.get("architecture"),
        width=source.width,
        lift=source.lift if isinstance(source, ArraySource) else None,
    )
    if isinstance(source, TwoTowers):
        origin.tower = source.tower.source
    if dataset.backgrounds:
        write_arrays(run.folder.backgrounds_file, asdict(dataset.backgrounds))
    run.folder.write_inputs(origin, dataset.definition)


def save(run: Run, fitted: Fitted, prediction: Prediction, result: Result) -> None:
    folder, dataset = run.folder, run.inputs.dataset
    names, pile = result.names or numbered_names(dataset.known_classes, result.k.classes), dataset.labels.numpy() < 0
    save_tensors(folder.weights_file, trained_state(fitted.method))
    folder.write_history(fitted.history)
    clusters, confidence, flags = prediction.clusters[pile], prediction.confidence[pile], prediction.flags[pile]
    folder.write_predictions(
        predictions_table(dataset.split.images, dataset.pile_rows, clusters, confidence, names, flags)
    )
    if prediction.test is not None and dataset.is_benchmark:
        outputs = numbered_names(dataset.known_classes, fitted.method.task.classes)
        folder.write_test_predictions(
            predictions_table(dataset.split.images, dataset.test.rows, prediction.test, None, outputs)
        )
    if prediction.features is not None:
        save_features(folder, dataset, prediction, names)
    folder.finish(result)


def save_features(folder: RunFolder, dataset: Dataset, prediction: Prediction, names: list[str]) -> None:
    assert prediction.features is not None and prediction.frozen is not None
    arrays = {
        "features": prediction.features.numpy(),
        "labels": np.array([*dataset.known_classes, ""], str)[dataset.labels.numpy()],
        "names": np.array(dataset.names, str),
        "fingerprints": dataset.training.fingerprints,
        "flags": prediction.flags.astype(str),
        "groups": prediction.clusters,
        "group_names": np.array(names, str),
    }
    optional = {
        "frozen": None if prediction.frozen is prediction.features else prediction.frozen,
        "joint": prediction.joint,
        "bursts": prediction.bursts,
        "empty": dataset.training.empty if dataset.training.empty.any() else None,
    }
    folder.write_features(arrays | {name: np.asarray(array) for name, array in optional.items() if array is not None})


def describe(
    run: Run,
    k: ClassCount,
    fitted: Fitted,
    rows: np.ndarray,
    prediction: Prediction,
    scores: Scores,
    names: list[str] | None,
    seconds: dict[str, float],
) -> Result:
    """The run's result.json."""
    request, inputs, config, kind = run.request, run.inputs, fitted.config, run.request.kind
    dataset, definition, pile = inputs.dataset, inputs.dataset.definition, inputs.dataset.labels.numpy() < 0
    source = inputs.source
    lengths = {name: request.values.get(name) for name in ("epochs", "pretrain_epochs")}
    sampled = len(rows) if source.most_trained and len(rows) < len(pile) else None
    departures = kind.departures(config.method, inputs.recipe.trained_blocks)
    approximations = _approximations(run, lengths) + departures
    approximations += [f"classes found on a sample of {sampled:,} images"] if sampled else []
    if isinstance(source, TwoTowers) and source.sees_a_sample:
        approximations.append("the second tower's features estimated outside a sample")
    unchanged = definition["name"] == definition["base_name"] and not request.options.image_size
    where_they_apply: dict[str, Any] = {
        "code": run.code,
        "citation": kind.citation,
        "sees_class_names": kind.sees_class_names,
        "trained_with_text": isinstance(source, ImageSource) and source.backbone.trained_with_text,
        "names": names,
        "listed_names": list(inputs.names),
        "fitted_classes": fitted.method.task.classes if fitted.method.task.classes != k.classes else None,
        "sampled": sampled,
        "calibration": None if prediction.knots is None else prediction.knots.round(8).tolist(),
        "tower_weight": round(float(source.joining.weight), 3) if isinstance(source, TwoTowers) else None,
        "chosen_rate": config.pretraining and chosen_rate(inputs, config.pretraining),
        "interval": scores.interval,
        "test_images": None if prediction.test is None else dataset.test_digest,
    }
    return Result(
        **common_keys(run.folder, inputs.identity, source.device),
        method=request.name,
        variant=run.variant or variant_name(request.name, config.overrides, kind.variants),
        overrides=config.overrides,
        adapted=kind.published_setting not in (None, inputs.identity.setting) or bool(departures),
        recipe=RecipeSummary.model_validate(inputs.identity.recipe | lengths),
        paper_recipe=inputs.recipe.as_published and unchanged and not set(approximations) - {"bfloat16"},
        config=_recorded_config(run, config),
        k=k,
        split=SplitSummary.of(definition),
        validation=definition["validation"],
        skipped_images=list(dataset.skipped),
        approximations=approximations,
        command=_command(run),
        seconds=round(seconds["training"] + seconds["prediction"], 2),
        stage_seconds={name: round(value, 2) for name, value in seconds.items()},
        metrics=scores.metrics,
        sizes=np.bincount(prediction.clusters[pile], minlength=k.classes).tolist(),
        flags=dict(sorted(Counter(filter(None, prediction.flags[pile])).items())),
        calibrated=prediction.knots is not None,
        **{key: value for key, value in where_they_apply.items() if value},
    )


def _approximations(run: Run, lengths: dict[str, Any]) -> list[str]:
    recipe, skipped = run.inputs.recipe, run.inputs.dataset.skipped
    stored = f"{recipe.views} stored views" if recipe.augmented else "centre views stored"
    possible = [
        (recipe.store_bits, f"{stored} in {recipe.store_bits} bits"),
        (recipe.precision == "bf16", "bfloat16"),
        (recipe.precision == "tf32" or (recipe.precision == "bf16" and has_tf32(run.inputs.source.device)), "TF32"),
        (recipe.precision == "int8", "a trunk in 8-bit integers"),
        (recipe.mixed_precision, "training in mixed precision"),
        (recipe.preset != "paper", "the short schedules of preset quick"),
        (lengths["epochs"] is not None, f"{lengths['epochs']} epochs"),
        (lengths["pretrain_epochs"] is not None, f"{lengths['pretrain_epochs']} epochs of pretraining"),
        (skipped, f"{len(skipped)} unreadable images skipped"),
    ]
    return [text for applies, text in possible if applies]


def _recorded_config(run: Run, config: Config) -> dict[str, Any]:
    is_whole = run.inputs.dataset.training.pictures.whole and run.inputs.recipe.image_size
    return run.inputs.identity.recipe | ({"framing": "whole"} if is_whole else {}) | config.flat()


def _data_name(run: Run) -> str | None:
    """As it was typed, but a benchmark in its one spelling. None for data in memory."""
    if not isinstance(run.data, str | Path):
        return None
    benchmark = run.inputs.dataset.definition["dataset"]
    return benchmark if str(run.data).lower() == benchmark else str(run.data)


def _place_of_data(run: Run) -> str | None:
    definition, name = run.inputs.dataset.definition, _data_name(run)
    images = clean_of(run.inputs.dataset.split.images)
    if isinstance(images, FeatureRows):
        return str(images.file.absolute()) if images.file else None
    if name and (source := definition["source"]) and isinstance(images, FileImages):
        # The folder or manifest itself, even when a split file led there.
        folder = images.folder.absolute()
        return str(folder / source if (folder / source).is_file() else folder)
    return _located(name) if name and name != definition["dataset"] else name


def _located(name: str) -> str:
    # Not resolved: a link, as in Hugging Face's cache, has the suffix and the neighbours that its target lacks.
    return str(Path(name).expanduser().absolute()) if Path(name).expanduser().exists() else name


def _command(run: Run) -> str:
    request, recipe = run.request, run.inputs.recipe
    precision = {} if recipe.backbone == FEATURES else {"precision": recipe.precision}
    values = {key: value for key, value in request.options.set.items() if key.lower() != "precision"} | precision
    spelt_out = replace(request.options, setting=run.inputs.identity.setting, preset=recipe.preset, set=values)
    if tower_of(request, run.inputs.dataset.definition)[0] and not request.options.tower:
        spelt_out = replace(spelt_out, tower=recipe.tower or "none")  # none, where it could not be fetched
    return command_of(run, spelt_out)


def command_of(run: Run, options: RunOptions) -> str:
    """The command line of this run's data, method and count, with these options."""
    request = run.request
    count = [
        *(["--k", str(request.k)] if request.k else []),
        *(["--estimator", request.estimator] if request.estimator else []),
    ]
    listed = getattr(request.options, "names", None)
    count += ["--names", str(listed) if isinstance(listed, str | Path) else "NAMES"] * bool(request.names)
    return options.command("discover", "--data", _data_name(run) or "DATA", "--method", request.name, *count)
