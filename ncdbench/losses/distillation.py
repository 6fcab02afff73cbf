"""Class-relation distillation (CrKD, Gu et al. 2023)."""

from torch import Tensor

from ncdbench.losses.basics import TAU, cross_entropy, mean


def relation_distillation(
    logits: Tensor, teacher: Tensor, *, temperature: float = 4.0, tau: float = TAU, weighted: bool = True
) -> Tensor:
    """Keeps each unlabelled image's relation to the known classes as the teacher saw it.

    `logits` span all outputs, known first; `teacher` spans the known ones. Images that look more like a known
    class weigh more, and the gradient passes through that weight.
    """
    known = teacher.shape[-1]
    scores = logits / (tau * temperature)
    each = cross_entropy((teacher.detach() / (tau * temperature)).softmax(-1), scores[..., :known])
    if weighted and each.numel():
        gate = scores.softmax(-1)[..., :known].sum(-1)
        each = each * gate / gate.mean()
    return temperature**2 * mean(each)
