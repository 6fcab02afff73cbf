"""A run whose options suit its data, and whose folder is known. Nothing here stores or trains."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from ncdbench import files
from ncdbench.config.code import code_digest
from ncdbench.config.options import Data
from ncdbench.config.request import Request
from ncdbench.config.resolve import Config, resolve, warn_of_unused
from ncdbench.errors import UserError
from ncdbench.methods.continual import Continual
from ncdbench.methods.refine_stages import in_stages
from ncdbench.pipeline.count import Search, classes_or_search
from ncdbench.pipeline.load import Inputs
from ncdbench.pipeline.pretrain import pretraining_folder
from ncdbench.records.folder import RunFolder, StageFolder
from ncdbench.records.stages import FEATURES
from ncdbench.training.schedule import Schedule


@dataclass(frozen=True)
class Run:
    data: Data  # as the user gave it
    request: Request
    inputs: Inputs
    count: int | Search  # of all classes, or how to estimate it
    variant: str | None  # the label that the user gave its row

    def config_for(self, classes: int) -> Config:
        request, recipe, dataset = self.request, self.inputs.recipe, self.inputs.dataset
        context = recipe.context(classes, len(dataset.known_classes))
        context = replace(context, true_count=dataset.is_true_count(self.count))
        return resolve(request.kind, context, recipe.backbone, request.values)

    @cached_property
    def config(self) -> Config:
        """Where the count is still to be estimated, a guess stands in for it."""
        guess = max(2, 2 * len(self.inputs.dataset.known_classes))
        return self.config_for(guess if isinstance(self.count, Search) else self.count)

    @property
    def trains(self) -> bool:
        return self.request.kind.trains_with(self.config.method)

    @property
    def screens(self) -> bool:
        return self.request.kind.screens(self.config.method)

    @cached_property
    def code(self) -> str | None:
        """The digest of the plugins that it uses."""
        parts = [code_digest(self.request.kind), self.count.code if isinstance(self.count, Search) else None]
        return files.digest(parts) if any(parts) else None

    @cached_property
    def folder(self) -> RunFolder:
        searches = isinstance(self.count, Search)
        parts: list[Any] = [
            self.config.identity(),
            self.count if isinstance(self.count, int) else self.count.identity(),
        ]
        # Tables group runs by the lengths that were asked for, even those of a stage that the method lacks.
        lacks = {"epochs": not self.trains, "pretrain_epochs": not self.config.pretraining}
        parts += [(name, value) for name, value in sorted(self.request.values.items()) if lacks.get(name)]
        if searches and self.config_for(1).flat() != self.config_for(10**6).flat():
            parts.append("the config follows the count")
        parts += [self.code] * bool(self.code)
        folder, tested = (
            RunFolder(self.inputs.identity.folder(self.request.name, parts)),
            self.inputs.dataset.test_digest,
        )
        # In GCD the test images decide no training, and so no folder, unless a finished run was scored on others.
        with suppress(OSError, UserError):
            if folder.read().test_images not in (None, tested):
                return RunFolder(self.inputs.identity.folder(self.request.name, [*parts, tested]))
        return folder

    @property
    def is_finished(self) -> bool:
        return self.folder.is_finished and not self.request.options.force

    @property
    def stage_folders(self) -> list[StageFolder[Any]]:
        """Its own, and those of the stages that it shares with other runs."""
        search = self.count if isinstance(self.count, Search) else None
        pretrainings = filter(None, [self.config.pretraining, search.pretraining if search else None])
        shared = [pretraining_folder(self.inputs, config) for config in pretrainings]
        return [self.folder, *shared, *([search.folder(self.inputs)] if search else [])]


def _for_stages(request: Request, inputs: Inputs) -> Request:
    kind = in_stages(request.kind)
    if not issubclass(kind, Continual):
        raise UserError(f"{request.name} cannot learn in stages. Use --method refine or happy, or leave out --stages.")
    refused = {
        "--k or --estimator, since each stage is told its number of classes": request.k or request.estimator,
        "labels file, since the piles have no labels": "on_top" in inputs.dataset.definition["made"],
        # These two would learn from the images of all stages at once.
        "second tower, which --names and --preset strong bring too": inputs.recipe.tower,
        "pretrain_rotation_epochs": request.values.get("pretrain_rotation_epochs"),
        f"pretrain_backbone_lr=auto with {request.name}, which pretrains in its own way": kind.trains_first_stage
        and request.values.get("pretrain_backbone_lr") == "auto",
    }
    if given := [what for what, is_given in refused.items() if is_given]:
        raise UserError(f"A run in stages takes no {given[0]}. Leave it out.")
    return replace(request, kind=kind)


def checked_run(data: Data, request: Request, inputs: Inputs, variant: str | None = None) -> Run:
    """Refuses a method that cannot work on these inputs."""
    if inputs.dataset.definition.get("stages"):
        request = _for_stages(request, inputs)
    run = Run(data, request, inputs, classes_or_search(request, inputs), variant)
    name, dataset, recipe = request.name, inputs.dataset, inputs.recipe
    if not dataset.known_classes and request.kind.needs_labels:
        raise UserError(f"{name} needs labelled images, and there are none. Use --method refine or kmeans.")
    if not len(dataset.pile_rows) and not run.screens:
        raise UserError(f"Every image has a label, so {name} has nothing to find. Use --method refine.")
    if request.kind.reads_words and not recipe.tower:
        fix = "Give the images as --data" if recipe.backbone == FEATURES else "Leave --tower none out"
        raise UserError(f"{name} needs a second tower, which finds words in pictures. {fix}, or use another method.")
    if run.trains and recipe.views == 0:
        fix = "Give features of shape (images, views, width), as `embed --views 4` writes"
        raise UserError(
            f"{name} trains on several views of each image, and has only one. "
            f"{fix if recipe.backbone == FEATURES else 'Give --views 2 or more'}, or use --method refine."
        )
    idle = set() if run.trains else {each.name for each in fields(Schedule)}
    used = run.config.flat().keys() - idle | recipe.settings_used()
    if isinstance(run.count, Search) and run.count.pretraining:
        used |= {key for key in request.values if key.startswith("pretrain_")}
    warn_of_unused(request.options, used, f"this run of {name}")
    return run
