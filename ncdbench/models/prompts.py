"""Learnt prompt tokens in every block of a tail (deep visual prompt tuning, Jia et al. 2022)."""

import torch
from torch import Tensor, nn

from ncdbench.models.vit import ClassTokenTail, class_token_rows


class PromptedTail(nn.Module):
    """Only the prompts and the last block train. Each block's prompts replace those of the block before."""

    def __init__(self, tail: ClassTokenTail, width: int, prompts: int, read: int) -> None:
        super().__init__()
        self.earlier, self.last, self.read = tail.earlier.requires_grad_(False), tail, read
        tail.earlier = nn.Sequential()
        self.prompts = nn.Parameter(nn.init.trunc_normal_(torch.empty(len(self.earlier) + 1, prompts, width), std=0.02))

    def forward(self, tokens: Tensor, both: bool = False) -> Tensor:
        """The class token's feature; with `both`, followed by the mean of the first `read` prompts' outputs."""
        eps, prompts = self.last.block.norm1.eps, self.prompts[:, None].expand(-1, len(tokens), -1, -1)
        for block, own in zip(self.earlier, prompts, strict=False):
            tokens = block(torch.cat([tokens, own], dim=1))[:, : tokens.shape[1]]
        rows = class_token_rows(tokens, eps) if len(self.earlier) else tokens
        feature = self.last(torch.cat([rows, class_token_rows(prompts[-1], eps)[:, 1:]], dim=1))
        if not both:
            return feature
        # Attention knows no order, so a prompt is read by putting it in the class token's place.
        turned = (class_token_rows(prompts[-1].roll(-place, 1), eps) for place in range(self.read))
        outputs = [self.last(torch.cat([first, rows[:, 1:]], dim=1)) for first in turned]
        return torch.cat([feature, torch.stack(outputs).mean(0)], dim=1)
