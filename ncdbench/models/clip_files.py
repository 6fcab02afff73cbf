"""The image tower in a file of open_clip's."""

import math
from functools import partial
from typing import Any

from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from ncdbench.console import note


def is_clip(state: dict[str, Tensor]) -> bool:
    return "visual.class_embedding" in state


def clip_tower(state: dict[str, Tensor], config: dict[str, Any], place: str) -> VisionTransformer:
    """Without weights. `config` is open_clip_config.json, if it lay beside the file at `place`."""
    width, _, patch, _ = state["visual.conv1.weight"].shape
    size = math.isqrt(len(state["visual.positional_embedding"])) * patch
    model, colours = config.get("model_cfg", {}), config.get("preprocess_cfg", {})
    is_quick = model.get("quick_gelu", not config and "openai" in place.lower())
    if not config:
        note(f"No open_clip_config.json lies beside {place}, so it runs with {'QuickGELU' if is_quick else 'GELU'}.")
    tower: Any = VisionTransformer(
        img_size=size,
        patch_size=patch,
        num_classes=0,
        embed_dim=width,
        depth=sum(key.startswith("visual.") and key.endswith("ln_1.weight") for key in state),
        num_heads=max(1, width // model.get("vision_cfg", {}).get("head_width", 64)),
        mlp_ratio=len(state["visual.transformer.resblocks.0.mlp.c_fc.weight"]) / width,
        pre_norm=True,
        act_layer="quick_gelu" if is_quick else "gelu",
        norm_layer=partial(nn.LayerNorm, eps=1e-5),
        weight_init="skip",
    )
    mean, std = colours.get("mean", OPENAI_CLIP_MEAN), colours.get("std", OPENAI_CLIP_STD)
    tower.pretrained_cfg = {"mean": mean, "std": std, "input_size": (3, size, size)}
    return tower
