import copy

import pytest
import torch

from ncdbench.errors import UserError
from ncdbench.models import weights
from ncdbench.models.backbone import load_backbone


@pytest.fixture
def split(monkeypatch, request):
    """Loads `vit` as if the hub had given it."""

    def load(vit, blocks=1):
        vit.pretrained_cfg = {"input_size": (3, 16, 16), "mean": (0.5,) * 3, "std": (0.5,) * 3}
        monkeypatch.setattr(weights, "from_timm", lambda name: copy.deepcopy(vit))
        return load_backbone(f"vit_tiny_patch16_224.{request.node.name}", blocks=blocks)

    return load


def assert_equals_timm(backbone, vit):
    generator = torch.Generator().manual_seed(0)
    pixels, probe = torch.randn(5, 3, 16, 16, generator=generator), torch.randn(5, 32, generator=generator)
    tail = backbone.new_tail().train()
    ours, timms = tail(backbone.trunk(pixels)), vit(pixels)
    torch.testing.assert_close(ours, timms)
    (ours * probe).sum().backward()
    (timms * probe).sum().backward()
    expected = {f"block.{name}": value.grad for name, value in vit.blocks[-1].named_parameters()}
    expected |= {f"earlier.{name}": value.grad for name, value in vit.blocks[-backbone.blocks : -1].named_parameters()}
    torch.testing.assert_close(
        {name: value.grad for name, value in tail.named_parameters() if value.requires_grad},
        expected,
        rtol=1e-4,
        atol=2e-5,
    )
    assert not any(value.requires_grad for value in backbone.trunk.parameters())


@pytest.mark.parametrize("qkv_bias", [True, False])
@pytest.mark.parametrize("reg_tokens", [0, 4])
@pytest.mark.parametrize("init_values", [None, 1.0])
def test_the_class_token_tail_equals_timms_block(make_vit, split, capsys, init_values, reg_tokens, qkv_bias):
    vit = make_vit(init_values=init_values, reg_tokens=reg_tokens, qkv_bias=qkv_bias)
    backbone = split(vit)
    assert backbone.class_token_tail and not capsys.readouterr().err
    assert_equals_timm(backbone, vit)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"global_pool": "avg"}, "class token"),
        ({"global_pool": "avgmax", "reg_tokens": 2}, "class token"),
        ({"global_pool": "map", "class_token": False}, "class token"),
        ({"qk_norm": True}, "normalisation"),
        ({"norm_layer": "rmsnorm"}, "LayerNorm"),
    ],
)
def test_other_variants_run_the_plain_block_and_say_so(make_vit, split, capsys, options, reason):
    vit = make_vit(**options)
    backbone = split(vit)
    said = capsys.readouterr().err
    assert not backbone.class_token_tail and "plain last block" in said and reason in said
    assert_equals_timm(backbone, vit)


@pytest.mark.parametrize("pooling", ["token", "avg"])
@pytest.mark.parametrize("blocks", [2, 3])
def test_several_trained_blocks_equal_timms(make_vit, split, blocks, pooling):
    vit = make_vit(depth=3, global_pool=pooling)
    backbone = split(vit, blocks)
    assert len(backbone.new_tail().earlier) == blocks - 1
    assert_equals_timm(backbone, vit)


@pytest.mark.parametrize("blocks", [0, 3])
def test_more_blocks_than_there_are_is_refused(vit_file, blocks):
    with pytest.raises(UserError, match="from 1 to 2"):
        load_backbone(str(vit_file), blocks=blocks)


def test_every_tail_is_a_copy(vit_file):
    backbone = load_backbone(str(vit_file))
    with torch.no_grad():
        backbone.new_tail().block.norm1.weight.zero_()
    assert backbone.new_tail().block.norm1.weight.all()
