"""timm's `Eva` networks, which have rotary positions, as a frozen trunk and trainable last blocks. DINOv3 is one."""

from typing import Any

import torch
from timm.layers import global_pool_nlc
from torch import Tensor, nn


def can_split(network: Any) -> bool:
    """Not those with other rotations in each block, or with a pooling head."""
    return not getattr(network, "rope_mixed", False) and network.attn_pool is None


def pool_as_pretrained(network: Any) -> None:
    """timm averages the patches by default, which suits only a network that was then trained with labels."""
    if network.cls_token is not None and not network.pretrained_cfg.get("num_classes"):
        network.global_pool = "token"


class EvaTrunk(nn.Module):
    def __init__(self, network: Any, trained: int) -> None:
        super().__init__()
        self.network: Any = network
        self.trained = trained

    def forward(self, pixels: Tensor) -> Tensor:
        tokens, rope = self.network._pos_embed(self.network.patch_embed(pixels))
        tokens = self.network.norm_pre(tokens)
        for block in self.network.blocks[: -self.trained]:
            tokens = block(tokens, rope=rope)
        return tokens.float()


class EvaTail(nn.Module):
    rope: Tensor | None

    def __init__(self, network: Any, trained: int, size: int) -> None:
        super().__init__()
        self.blocks, self.norm, self.fc_norm = network.blocks[-trained:], network.norm, network.fc_norm
        self.pooling, self.prefix = network.global_pool, network.num_prefix_tokens
        with torch.no_grad():
            rope = network._pos_embed(network.patch_embed(torch.zeros(1, 3, size, size)))[1]
        self.register_buffer("rope", rope, persistent=False)
        self.requires_grad_(False).blocks.requires_grad_(True)

    def forward(self, tokens: Tensor) -> Tensor:
        for block in self.blocks:
            tokens = block(tokens, rope=self.rope)
        return self.fc_norm(global_pool_nlc(self.norm(tokens), self.pooling, self.prefix))
