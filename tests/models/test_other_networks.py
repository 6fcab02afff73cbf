"""Networks from other libraries, and other ways to run one, against those libraries' own outputs."""

import json

import open_clip
import pytest
import timm
import torch
from safetensors.torch import save_file

from ncdbench import UserError
from ncdbench.models import weights
from ncdbench.models.backbone import load_backbone
from ncdbench.models.catalogue import short_name
from ncdbench.models.int8 import Int8Trunk
from ncdbench.models.prompts import PromptedTail

PIXELS = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def features(backbone, pixels=PIXELS):
    return backbone.new_tail().eval()(backbone.trunk(pixels))


@pytest.mark.parametrize("quick_gelu", [False, True])
def test_a_file_of_open_clips(tmp_path, quick_gelu):
    vision = {"layers": 2, "width": 32, "head_width": 16, "patch_size": 8, "image_size": 32}
    config = {
        "embed_dim": 8,
        "vision_cfg": vision,
        "text_cfg": {"layers": 1, "width": 8, "heads": 1},
        "quick_gelu": quick_gelu,
    }
    clip = open_clip.CLIP(**config).eval()
    save_file(clip.state_dict(), path := tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    backbone = load_backbone(str(path))
    assert backbone.mean == open_clip.OPENAI_DATASET_MEAN
    torch.testing.assert_close(features(backbone) @ clip.visual.proj, clip.encode_image(PIXELS), atol=1e-5, rtol=1e-4)


def test_dinov3_has_a_trunk_and_pools_by_its_class_token(tmp_path):
    network = timm.create_model("vit_small_patch16_dinov3", global_pool="token", init_values=0.5).eval()
    save_file(network.state_dict(), path := tmp_path / "v3.safetensors")
    options = {"architecture": "vit_small_patch16_dinov3", "image_size": 32}
    backbone, released = load_backbone(str(path), **options), load_backbone(str(path), corrected=False, **options)
    torch.testing.assert_close(features(backbone), network(PIXELS).detach(), atol=1e-4, rtol=1e-4)
    assert released.trunk is None and released.digest != backbone.digest


def test_naming_the_architecture_leaves_the_colours_alone(tmp_path):
    save_file(timm.create_model("vit_tiny_patch16_224").state_dict(), path := tmp_path / "tiny.safetensors")
    assert load_backbone(str(path), architecture="vit_tiny_patch16_224").mean == load_backbone(str(path)).mean
    assert load_backbone(str(path), architecture="vit_tiny_patch16_224.augreg_in21k").mean == (0.5, 0.5, 0.5)


def test_names_on_the_hub():
    assert weights.as_trained("vit_base_patch16_clip_224.openai") == "vit_base_patch16_clip_quickgelu_224.openai"
    assert weights.as_trained("vit_base_patch16_clip_224.laion2b") == "vit_base_patch16_clip_224.laion2b"
    assert short_name("hf-hub:facebook/dinov2-small") == "dinov2-small"
    assert short_name("hf_hub:timm/resnet18.a1_in1k") == "timm/resnet18.a1_in1k"
    with pytest.raises(UserError, match="'timm/resnet10t.c3_in1k'. Its files are not on this machine"):
        load_backbone("resnet10t.c3_in1k")


def test_an_8_bit_trunk_stays_close(vit_file):
    backbone, pixels = load_backbone(str(vit_file)), PIXELS[..., :16, :16]
    rounded = backbone.new_tail()(Int8Trunk(backbone.trunk, 16)(pixels))
    assert 0.99 < torch.cosine_similarity(rounded, features(backbone, pixels)).min() < 1 - 1e-7


def test_an_8_bit_view_is_the_same_alone_and_among_others_on_several_cores(vit_file, monkeypatch):
    trunk = Int8Trunk(load_backbone(str(vit_file)).trunk, 16)
    pixels = torch.linspace(-2, 3, 24 * 768).view(24, 3, 16, 16)
    alone = torch.cat([trunk(view[None]) for view in pixels])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    assert trunk(pixels).equal(alone)


@pytest.mark.parametrize("blocks", [1, 2])
def test_prompts_are_tokens_of_each_block(vit_file, make_vit, blocks):
    backbone, vit, pixels = load_backbone(str(vit_file), blocks=blocks), make_vit(), PIXELS[..., :16, :16]
    tail = PromptedTail(backbone.new_tail(), 32, prompts=3, read=2)
    torch.nn.init.normal_(tail.prompts)
    tokens = vit.blocks[:-blocks](vit._pos_embed(vit.patch_embed(pixels)))
    for block, prompts in zip(vit.blocks[-blocks:], tail.prompts, strict=True):
        tokens = block(torch.cat([tokens[:, :5], prompts.expand(2, -1, -1)], dim=1))
    expected = torch.cat([vit.norm(tokens)[:, 0], vit.norm(tokens)[:, 5:7].mean(1)], dim=1)
    torch.testing.assert_close(tail(backbone.trunk(pixels), True), expected, atol=1e-4, rtol=1e-4)
