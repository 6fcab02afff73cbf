"""Loading: the data is fetched, split and checked, and gets its backbone. Nothing is embedded yet."""

from dataclasses import dataclass
from pathlib import Path

import torch

from ncdbench.config.identity import Identity
from ncdbench.config.options import Data, RunOptions
from ncdbench.config.recipe import Recipe, backbone_of, backbone_settings, feature_recipe, image_recipe, shows_whole
from ncdbench.config.request import Request
from ncdbench.config.resolve import BackboneSettings
from ncdbench.console import warn
from ncdbench.data.features import FeatureRows
from ncdbench.errors import UserError
from ncdbench.inputs.arrays import ArraySource
from ncdbench.inputs.dataset import Dataset, load_dataset
from ncdbench.inputs.doubts import check_content
from ncdbench.inputs.images import ImageSource, SinglePass
from ncdbench.inputs.source import Source
from ncdbench.inputs.viewing import Viewer
from ncdbench.models.backbone import Backbone, load_backbone
from ncdbench.models.vit import Trunk
from ncdbench.pipeline.split import split_of
from ncdbench.training import hardware, processes


@dataclass(frozen=True)
class Inputs:
    """What every stage starts from."""

    source: Source
    recipe: Recipe
    identity: Identity

    @property
    def dataset(self) -> Dataset:
        return self.source.dataset


def load(data: Data, request: Request) -> Inputs:
    options = request.options
    device = hardware.choose_device(options.device)
    processes.join(device)
    split = split_of(data, options, request.kind.published_setting or "gcd")
    definition = split.definition
    whole = shows_whole(options, definition["dataset"])
    dataset = load_dataset(split, whole=whole, skip_unreadable=options.skip_unreadable)
    if definition["dataset"] is None:
        check_content(dataset)
    source, recipe = source_of(dataset, options, backbone_settings(request, definition), device)
    digests = {"split": definition["digest"], "weights": source.weights_digest, "images": dataset.digest}
    out = Path(options.out).expanduser()
    identity = Identity(out, definition["name"], definition["setting"], options.seed, recipe.record(), digests)
    return Inputs(source, recipe, identity)


def source_of(
    dataset: Dataset,
    options: RunOptions,
    settings: BackboneSettings,
    device: torch.device,
    loaded: Backbone | None = None,
) -> tuple[Source, Recipe]:
    definition, rows = dataset.definition, dataset.split.images
    if isinstance(rows, FeatureRows):
        recipe = feature_recipe(options, definition["setting"], rows.features.shape)
        return ArraySource(dataset, device, rows.features[:, : 1 + int(recipe.views)]), recipe
    name, size = backbone_of(options, definition)
    backbone = loaded or load_backbone(
        name,
        image_size=size,
        architecture=settings.architecture,
        dataset=definition["dataset"],
        blocks=settings.trained_blocks,
        download=options.download,
    )
    recipe = image_recipe(options, settings, definition, backbone, "bf16" if hardware.has_bf16(device) else "fp32")
    if options.views not in (None, recipe.views):
        warn(f"{backbone.name} has no frozen trunk whose outputs could be stored, so its views are fresh.")
    if recipe.precision == "int8" and (device.type != "cpu" or not isinstance(backbone.trunk, Trunk)):
        raise UserError("precision=int8 is for a vision transformer on the CPU. Leave it out, or add --device cpu.")
    kind = SinglePass if recipe.views == 0 else ImageSource
    viewer = Viewer(backbone, device, recipe.store_bits, recipe.precision, recipe.mixed_precision)
    return kind(dataset, viewer, recipe.views), recipe
