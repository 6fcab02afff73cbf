"""A tiny image-text model that knows six colours by name. All other words point away from every picture."""

import json

import torch
from open_clip import CLIP, tokenize
from safetensors.torch import save_file

COLOURS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "cyan": (0, 1, 1),
    "magenta": (1, 0, 1),
}
MODEL = {
    "embed_dim": 96,
    "vision_cfg": {"image_size": 24, "patch_size": 8, "width": 16, "head_width": 8, "layers": 1},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 64, "heads": 2, "layers": 1},
}


@torch.no_grad()
def write_colour_tower(folder):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        clip, elsewhere = CLIP(**MODEL).eval(), torch.randn(64, 96)
    clip.visual.proj[:, 16:] = elsewhere[:, :16] = 0  # pictures lie in the first channels, and other words in the rest
    swatches = (2 * torch.tensor(list(COLOURS.values())) - 1.0)[:, :, None, None].expand(-1, -1, 24, 24)
    pictures = clip.encode_image(0.8 * swatches, normalize=True)
    forms = "{}", "a photo of {}", "a photo of a {}"
    clip.text_projection = torch.nn.Parameter(torch.eye(64))
    states = clip.encode_text(tokenize([form.format(name) for form in forms for name in COLOURS]))
    inverse, wanted = torch.linalg.pinv(states), (pictures - pictures.mean(0)).repeat(len(forms), 1)
    clip.text_projection = torch.nn.Parameter(inverse @ wanted + (torch.eye(64) - inverse @ states) @ elsewhere)

    folder.mkdir(parents=True)
    save_file(clip.state_dict(), folder / "open_clip_model.safetensors")
    colours = {"mean": [0.5] * 3, "std": [0.5] * 3}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": MODEL, "preprocess_cfg": colours}))
    return folder
