"""Neighbourhood contrastive learning (Zhong et al. 2021), on unit features."""

import torch
from torch import Tensor

from ncdbench.losses.basics import cross_entropy, mean, unit


def _scores(features: Tensor, queue: Tensor) -> Tensor:
    """Each first view against its detached second view, and then against the queue."""
    own = (features[0] * features[1].detach()).sum(1, keepdim=True)
    return torch.cat([own, features[0] @ queue.T], dim=1)


def labelled_contrast(
    features: Tensor, labels: Tensor, queue: Tensor, queue_labels: Tensor, temperature: float
) -> Tensor:
    """The target is uniform on the second view and the queue's images of the same class."""
    positive = torch.cat([torch.ones_like(labels[:, None]), labels[:, None] == queue_labels], dim=1)
    return mean(cross_entropy(positive / positive.sum(1, keepdim=True), _scores(features, queue) / temperature))


def neighbour_contrast(
    features: Tensor,
    queue: Tensor,
    hard: Tensor | None,
    *,
    neighbours: int,
    own_share: float,
    temperature: float,
) -> Tensor:
    """The target is shared between the second view and the best scores. `hard` are cosines to further negatives."""
    scores = _scores(features, queue)
    count = min(neighbours, scores.shape[1])
    targets = torch.zeros_like(scores).scatter_(1, scores.topk(count).indices, (1 - own_share) / count)
    targets[:, 0] = own_share
    if hard is not None:
        scores, targets = (
            torch.cat([scores, hard], dim=1),
            torch.cat([targets, torch.zeros_like(hard)], dim=1),
        )
    return mean(cross_entropy(targets, scores / temperature))


def hard_negatives(anchors: Tensor, queue: Tensor, labelled: Tensor, *, count: int, draws: int) -> Tensor:
    """Cosines to the most similar mixtures of each anchor's least similar entries with random labelled ones.

    A mixture's cosine follows from three inner products, so the mixtures themselves are never built.
    """
    count = min(count, len(queue))
    to_easy, easy = (anchors @ queue.T).topk(count, largest=False)
    to_easy, easy = to_easy.repeat(1, draws), easy.repeat(1, draws)
    partners = torch.randint(len(labelled), easy.shape, device=easy.device)
    to_partner = (anchors @ labelled.T).gather(1, partners)
    length = (5 + 4 * (unit(queue) @ unit(labelled).T)[easy, partners]).sqrt()
    mixtures = torch.cat([(to_easy + 2 * to_partner) / length, (2 * to_easy + to_partner) / length], dim=1)
    return mixtures.topk(count, sorted=False).values
