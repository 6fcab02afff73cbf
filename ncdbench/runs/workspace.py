"""What every stage of a run works on: the split's readable images, the backbone and its views."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ncdbench import files
from ncdbench.console import warn
from ncdbench.data.check import check_images
from ncdbench.data.images import Images
from ncdbench.data.registry import BENCHMARKS
from ncdbench.errors import UserError
from ncdbench.evaluation.scoring import Scorer
from ncdbench.methods.base import Context
from ncdbench.models.backbone import load_backbone
from ncdbench.models.catalogue import short_name
from ncdbench.models.store import ViewStore
from ncdbench.models.views import FreshViews, Pictures, PixelViews, StoredViews, Views, open_store
from ncdbench.runs import presets
from ncdbench.runs.config import Machinery, build
from ncdbench.runs.options import RunOptions
from ncdbench.splitting.load import load_split
from ncdbench.training import hardware, processes
from ncdbench.training.data import Task, TrainingSet


@dataclass(frozen=True)
class Readable:
    """The readable ones among some rows, ordered by their content so that order says nothing of class."""

    places: np.ndarray  # in the list of rows that was checked
    rows: np.ndarray
    pictures: Pictures
    problems: dict[str, str]


def readable(images: Images, rows: np.ndarray, whole: bool = False) -> Readable:
    fingerprints, problems = check_images(images, rows, whole=whole)
    places = np.argsort(fingerprints, kind="stable")
    places = places[~np.isin(rows[places], list(problems))]
    kept = rows[places]
    pictures = Pictures(fingerprints[places], lambda row, side: images.open(int(kept[row]), side), whole)
    return Readable(places, kept, pictures, {images.names[row]: why for row, why in sorted(problems.items())})


def settle_unreadable(problems: dict[str, str], skip: bool) -> None:
    listing = "".join(f"\n  {name}: {why}" for name, why in problems.items())
    if problems and not skip:
        raise UserError(f"{len(problems)} images cannot be read. Mend them, or add --skip-unreadable:{listing}")
    if problems:
        warn(f"Going on without {len(problems)} unreadable images:{listing}")


class Workspace:
    def __init__(self, data: str | Path, options: RunOptions, given: dict[str, Any], default_setting: str) -> None:
        """`given` are the checked --set values. Nothing is stored or trained until it is asked for."""
        self.data, self.options, self.given = str(data), options, given
        self.device = hardware.choose_device(options.device)
        processes.join(self.device)
        self.split = load_split(
            self.data,
            setting=options.setting,
            default_setting=default_setting,
            known=options.known,
            labelled_fraction=options.labelled_fraction,
            imbalance=options.imbalance,
            validate=options.validate,
            root=files.data_root(options.root) if options.root else None,  # a given one may be the images' folder
            download=options.download,
        )
        self.definition = self.split.definition
        self.setting, self.known_classes = self.definition["setting"], self.definition["known_classes"]
        self._check_images()
        self._choose_recipe()

    def _check_images(self) -> None:
        split = self.split
        whole = self.definition["dataset"] is None and self.options.preset != "paper"
        self.training = readable(split.images, np.concatenate([split.labelled, split.unlabelled]), whole)
        self.test = readable(split.images, split.test if self.setting == "ncd" else split.test[:0], whole)
        self.skipped = self.training.problems | self.test.problems
        settle_unreadable(self.skipped, self.options.skip_unreadable)
        labels = np.concatenate([split.labels, np.full(len(split.unlabelled), -1)])[self.training.places]
        self.labels = torch.from_numpy(labels).long()
        if lost := [self.known_classes[label] for label in np.setdiff1d(range(len(self.known_classes)), labels)]:
            raise UserError(f"No readable labelled image is left for {', '.join(lost)}. Add one, or remove the class.")
        if labels.min() >= 0:
            raise UserError("No readable unlabelled image is left, so there is nothing to discover.")
        self.pile_rows = self.training.rows[labels < 0]
        self.scorer = Scorer(split, self.training.places[labels < 0] - len(split.labelled), self.test.places)

    def _choose_recipe(self) -> None:
        options, dataset = self.options, self.definition["dataset"]
        self.paper_benchmark = dataset is not None and BENCHMARKS[dataset].paper_benchmark
        self.preset = options.preset or ("paper" if self.paper_benchmark else "quick")
        quick = self.preset == "quick"
        self.machinery = build(Machinery, self.given)
        usual = presets.default_backbone(self.preset, dataset, self.setting)
        self.backbone_source = short_name(str(options.backbone or usual))
        small = presets.QUICK_IMAGE_SIZE if quick and self.backbone_source == presets.QUICK_BACKBONE else None
        backbone = self.backbone = load_backbone(
            self.backbone_source,
            image_size=options.image_size or small,
            architecture=self.machinery.architecture,
            dataset=dataset,
        )
        self.views = options.views or (presets.QUICK_VIEWS if quick and backbone.trunk else "fresh")
        if self.views != "fresh" and backbone.trunk is None:
            warn(f"{backbone.name} has no frozen trunk whose outputs could be stored, so its views are fresh.")
            self.views = "fresh"
        # The published ViT recipes run in 32 bits, and the tiny network has nothing to gain.
        may_round = backbone.name != "tiny" and (quick or backbone.trained_whole)
        precision = self.machinery.precision
        self.bf16 = may_round and hardware.has_bf16(self.device) if precision == "auto" else precision == "bf16"
        self.context = Context(self.preset, self.setting, backbone.trained_whole, dataset or "")
        self.as_published = not quick and self.paper_benchmark and self.backbone_source == usual

    @cached_property
    def store(self) -> ViewStore | None:
        if self.views == "fresh":
            return None
        bits = self.machinery.store_bits if self.backbone.class_token_tail else 16
        return open_store(self.backbone, bits=bits, bf16=self.bf16)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        return {
            "preset": self.preset,
            "backbone": self.backbone.name,
            "image_size": self.backbone.image_size,
            "views": self.views,
            "store_bits": self.store.bits if self.store else None,
            "precision": "bf16" if self.bf16 else "fp32",
        }

    @cached_property
    def digests(self) -> dict[str, str]:
        content = [self.training.pictures.fingerprints, self.labels.numpy(), self.test.pictures.fingerprints]
        images = hashlib.sha256(b"".join(part.tobytes() for part in content)).hexdigest()
        return {"split": self.definition["digest"], "weights": self.backbone.digest, "images": images}

    def folder(self, stage: str, config: Any) -> Path:
        """Where a stage with this config belongs. The hash covers all that decides its outcome."""
        identity = [stage, config, self.setting, self.recipe, self.digests, self.options.seed]
        return Path(self.options.out).expanduser() / self.definition["name"] / f"{stage}-{files.digest(identity)[:10]}"

    @cached_property
    def width(self) -> int:
        return self.backbone.shapes()[1]

    def task(self, classes: int) -> Task:
        return Task(self.setting, len(self.known_classes), classes, self.width, self.options.seed)

    def views_of(self, pictures: Pictures, count: int | str) -> Views:
        if self.backbone.trained_whole:
            return PixelViews(pictures, self.backbone, self.device, self.bf16)
        fresh = FreshViews(pictures, self.backbone, self.device, self.bf16)
        return StoredViews(fresh, self.store, int(count)) if self.store else fresh

    def missing_views(self) -> tuple[np.ndarray, np.ndarray]:
        """Which (image, view) of the training and of the test images the store lacks."""
        assert self.store
        training = self.store.missing(self.training.pictures.fingerprints, int(self.views))
        return training, self.store.missing(self.test.pictures.fingerprints, 0)

    @cached_property
    def training_set(self) -> TrainingSet:
        if self.store:
            training, test = self.missing_views()
            if training.any() or test.any():
                self.store.require_space(training, besides=int(test.sum()))
        return TrainingSet(self.labels, self.views_of(self.training.pictures, self.views))
