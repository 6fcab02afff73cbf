"""SNCD's scores of class names, and the information that ties them to the clusters (Wang et al. 2024)."""

from torch import Tensor

from ncdbench.losses.basics import TAU, unit

FLOOR = 2.2e-16
CONSULTED = 50


def name_scores(features: Tensor, memory: Tensor, is_filled: Tensor, words: Tensor) -> Tensor:
    """Cosines to each class's word vector, by way of the nearest (class, entry, channel) memories' own vectors."""
    cosines = (unit(features) @ memory.flatten(0, 1).T).masked_fill(~is_filled.repeat_interleave(memory.shape[1]), -1e4)
    top = cosines.topk(min(CONSULTED, cosines.shape[-1]))
    blend = ((top.values / TAU).softmax(-1)[..., None] * words[top.indices // memory.shape[1]]).sum(-2)
    return unit(blend) @ words.T


def mutual_information(first: Tensor, second: Tensor) -> Tensor:
    """Between paired rows of probabilities, for each of the leading dimensions."""
    joint = first.mT @ second
    joint = (joint / joint.sum((-2, -1), keepdim=True).clamp(min=FLOOR)).clamp(min=FLOOR)
    rows, columns = joint.sum(-1, keepdim=True), joint.sum(-2, keepdim=True)
    return (joint * (joint.log() - rows.log() - columns.log())).sum((-2, -1))
