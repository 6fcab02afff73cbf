"""An image-text model in open_clip's format, small enough for tests."""

import json

import torch
from open_clip import CLIP
from safetensors.torch import save_file

MODEL = {
    "embed_dim": 24,
    "vision_cfg": {"image_size": 24, "patch_size": 8, "width": 32, "head_width": 16, "layers": 1},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 8, "heads": 1, "layers": 1},
}
COLOURS = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}


def tiny_clip(seed=0):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return CLIP(**MODEL).eval()


def write_tower(folder, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tiny_clip(seed).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": MODEL, "preprocess_cfg": COLOURS}))
    return folder
