import pytest
import torch
import torch.nn.functional as F
from torch import nn

from ncdbench.models.heads import Prototypes
from ncdbench.training.data import Task
from tests.helpers import prepared
from tests.training.test_teacher_features import trainer_of


def test_the_head_starts_and_learns_as_torchs_weight_normalised_layer():
    torch.manual_seed(0)
    ours, theirs = Prototypes(768, 50, weight_norm=True), nn.Linear(768, 50, bias=False)
    assert ours.weight.norm(dim=1).mean().item() == pytest.approx(theirs.weight.norm(dim=1).mean().item(), rel=0.01)
    theirs.weight.data = ours.weight.data.clone()
    parts = nn.utils.parametrizations.weight_norm(theirs).parametrizations.weight
    parts.original0.data.fill_(1)
    features = torch.randn(8, 768)
    for logits in ours(features), theirs(F.normalize(features)):
        F.cross_entropy(logits / 0.1, torch.arange(8)).backward()
    torch.testing.assert_close(ours.weight.grad, parts.original1.grad)


@pytest.mark.parametrize(("preset", "is_reset"), [("paper", False), ("quick", True)])
def test_a_step_leaves_the_length_of_the_papers_prototypes_alone(colours, small, preset, is_reset):
    trainer = trainer_of("ours-akt", colours, small | {"preset": preset})
    trainer.begin_epoch(0)
    trainer.step(next(trainer.batches(0, torch.Generator().manual_seed(0))))
    for head in trainer.method.head, trainer.method.adapter_head:
        assert (head.weight.norm(dim=1) - 1).abs().max().lt(1e-4) == is_reset


@pytest.mark.parametrize("method", ["gcd", "simgcd", "cms", "selex"])
@pytest.mark.parametrize(("preset", "spread"), [("paper", 0.02), ("quick", (3 * 64) ** -0.5)])
def test_the_papers_projector_starts_as_dinos_and_the_quick_one_as_torchs(colours, small, method, preset, spread):
    run = prepared(colours, method, **small | {"preset": preset, "set": {"hidden": 64}})
    projector = run.request.kind(run.config.method, Task("gcd", 3, 6, 32), nn.Identity(), None).projector
    last = [part for part in projector.modules() if isinstance(part, nn.Linear)][-1]
    assert last.weight.std().item() == pytest.approx(spread, rel=0.03)
    assert last.bias.any() == (preset == "quick")
