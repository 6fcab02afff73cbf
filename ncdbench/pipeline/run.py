"""A run whose options are checked and whose folder is known. Nothing here stores or trains."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ncdbench.config.code import code_digest
from ncdbench.config.identity import Identity
from ncdbench.config.options import Data, RunOptions
from ncdbench.config.recipe import FEATURES
from ncdbench.config.resolve import Config, given_values, method_of, resolve, warn_of_unused
from ncdbench.console import warn
from ncdbench.errors import UserError
from ncdbench.methods.base import Method
from ncdbench.pipeline.estimate import Search, search_of
from ncdbench.pipeline.opening import open_source
from ncdbench.plugins import ESTIMATORS
from ncdbench.records.variants import variant_name
from ncdbench.training.schedule import Schedule

SMALLEST_USEFUL_BATCH = 8


class CheckedRun:
    def __init__(
        self,
        data: Data,
        method: str | type[Method],
        options: RunOptions,
        *,
        k: int | str | None = None,
        estimator: str | None = None,
        variant: str | None = None,
    ) -> None:
        self.data, self.options = data, options
        self.name, self.kind = method_of(method)
        estimator = estimator and ESTIMATORS.check(estimator)
        k = k if k is None else str(k).lower()
        if k not in (None, "auto") and not str(k).isdecimal():
            raise UserError(f"--k takes the number of all classes, known and novel, or 'auto', not '{k}'.")
        self.given = given_values(options, self.kind)
        is_usual = options.preset != "quick" and not options.backbone and options.setting != "ncd"
        if is_usual and isinstance(data, str) and data in self.kind.paper_blocks:
            self.given.setdefault("trained_blocks", self.kind.paper_blocks[data])
        self.source, self.recipe = open_source(data, options, self.given, self.kind.published_setting or "gcd")
        self.dataset, self.identity = self.source.dataset, Identity.of(self.source, self.recipe, options)
        self.known = len(self.dataset.known_classes)
        self.count = self._class_count(k, estimator)
        # While the count is unknown a guess stands in for it, and `config` is resolved again once it is estimated.
        self.config = self.config_for(max(2, 2 * self.known) if isinstance(self.count, Search) else self.count)
        self._check_method()
        self.variant = variant or variant_name(self.name, self.config.overrides, self.kind.variants)
        self.folder = self.identity.folder(self.name, self._decisive())
        self.command = self._command(k, estimator)

    @property
    def finished(self) -> bool:
        return (self.folder / "result.json").exists() and not self.options.force

    @property
    def trains(self) -> bool:
        return self.kind.trains_with(self.config.method)

    def config_for(self, classes: int) -> Config:
        context = self.recipe.context(classes, self.known)
        return resolve(self.name, self.kind, context, self.recipe.backbone, self.given)

    def warn_of_batch(self, classes: int) -> None:
        """Losses that share a batch out among the novel classes need to find most of them in it."""
        size = self.config.schedule.batch_size
        needed = max(SMALLEST_USEFUL_BATCH, classes - self.known if self.kind.published_setting == "ncd" else 0)
        if self.config.schedule.epochs and size < min(needed, len(self.dataset.labels)):
            warn(f"A batch of {size} is too small for {self.name} to learn {classes} classes. Set {needed} or more.")

    def _class_count(self, k: str | None, estimator: str | None) -> int | Search:
        definition, known, pile = self.dataset.definition, self.known, len(self.dataset.pile_rows)
        # The validation of a user's pile stands for a run that has to estimate its count.
        novel = 0 if definition["made"].get("of_a_pile") else len(definition["novel_classes"])
        if k == "auto" or (k is None and (estimator or not novel)):
            fewest = known + 1 if self.kind.needs_novel and pile else None
            return search_of(self.source, self.recipe, self.given, estimator, min_k=fewest)
        if estimator:
            raise UserError("--estimator finds the number of classes, so it needs --k auto, not a number.")
        classes = known + novel if k is None else int(k)
        least = max(1, known if self.identity.setting == "gcd" and not self.kind.needs_novel else known + 1)
        if classes < least:
            raise UserError(f"--k counts all classes, and {known} are known already. Give at least {least}, or auto.")
        if classes - known > pile:
            raise UserError(
                f"{classes - known} novel classes cannot be found in {pile} unlabelled images. "
                f"Give --k {known + pile} or less, or auto."
            )
        return classes

    def _check_method(self) -> None:
        if not self.known and self.kind.needs_labels:
            raise UserError(f"{self.name} needs labelled images, and there are none. Use --method refine or kmeans.")
        if not len(self.dataset.pile_rows) and not self.kind.screens(self.config.method):
            raise UserError(f"Every image has a label, so {self.name} has nothing to find. Use --method refine.")
        if self.trains and self.recipe.views == 0:
            fix = "Give features of shape (images, views, width), as `embed --views 4` writes"
            raise UserError(
                f"{self.name} trains on several views of each image, and has only one. "
                f"{fix if self.recipe.backbone == FEATURES else 'Give --views 2 or more'}, or use --method refine."
            )
        idle = set() if self.trains else {each.name for each in fields(Schedule)}
        used = self.config.flat().keys() - idle | self.recipe.settings_used()
        if isinstance(self.count, Search) and self.count.pretraining:
            used |= {key for key in self.given if key.startswith("pretrain_")}
        warn_of_unused(self.options, used, f"this run of {self.name}")

    def _decisive(self) -> list[Any]:
        """What decides the outcome, besides the `identity` that all stages share."""
        count = self.count.identity() if isinstance(self.count, Search) else self.count
        parts: list[Any] = [self.config.identity(), count]
        # Tables group runs by the lengths that were asked for, even those of a stage that the method lacks.
        lacks = {"epochs": not self.trains, "pretrain_epochs": not self.config.pretraining}
        parts += [(name, value) for name, value in sorted(self.given.items()) if lacks.get(name)]
        if isinstance(self.count, Search) and self.config_for(1).flat() != self.config_for(10**6).flat():
            parts.append("the config follows the count")
        if code := code_digest(self.kind):
            parts.append(code)
        return parts

    def _command(self, k: str | None, estimator: str | None) -> str:
        precision = {} if self.recipe.backbone == FEATURES else {"precision": self.recipe.precision}
        values = {key: value for key, value in self.options.set.items() if key.lower() != "precision"} | precision
        spelt_out = replace(self.options, setting=self.identity.setting, preset=self.recipe.preset, set=values)
        data = str(self.data) if isinstance(self.data, str | Path) else "DATA"
        extra = [*(["--k", k] if k else []), *(["--estimator", estimator] if estimator else [])]
        return spelt_out.command("discover", "--data", data, "--method", self.name, *extra)
