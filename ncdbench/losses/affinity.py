"""PromptCAL's contrastive affinity learning (Zhang et al. 2023)."""

import torch
from torch import Tensor

from ncdbench.losses.basics import mean


@torch.no_grad()
def diffused_affinity(nodes: Tensor, rows: int, neighbours: int) -> Tensor:
    """The first `rows` rows of A A A^T + I, where A counts the lists of neighbours that two unit nodes share."""
    count = len(nodes)
    lists = (nodes @ nodes.T).fill_diagonal_(-2).topk(min(neighbours, count - 1)).indices
    lists = torch.cat([torch.arange(count, device=nodes.device)[:, None], lists], dim=1)  # a node and those it lists
    pairs = (lists[:, :, None] * count + lists[:, None, :]).flatten()
    graph = nodes.new_zeros(count * count).index_add_(0, pairs, nodes.new_ones(len(pairs))).view(count, count)
    graph = graph.fill_diagonal_(0) / graph.sum(1, keepdim=True).clamp(min=1)
    return graph[:rows] @ graph @ graph.T + torch.eye(rows, count, device=nodes.device)


def strong(affinity: Tensor, quantile: float) -> Tensor:
    """The entries above that quantile of those that exceed the mean of the non-zero ones."""
    above = affinity > affinity.sum() / (affinity > 0).sum()
    return affinity > affinity.where(above, torch.nan).flatten().nanquantile(quantile)


def affinity_contrast(
    points: Tensor, own: Tensor, memory: Tensor, positive: Tensor, negative: Tensor, temperature: float = 0.07
) -> Tensor:
    """Draws each point to its row of `own` and its `positive` memory entries, away from its `negative` ones."""
    scores = torch.cat([(points * own).sum(1, keepdim=True), points @ memory.T], dim=1) / temperature
    first = torch.ones_like(scores[:, :1], dtype=torch.bool)
    drawn, counted = torch.cat([first, positive], dim=1), torch.cat([first, positive | negative], dim=1)
    log_p = scores.masked_fill(~counted, -1e9).log_softmax(1)
    return -mean(log_p.where(drawn, 0).sum(1) / drawn.sum(1))
