"""Losses and scores against the values of the authors' own code. Every size comes from golden.json."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from ncdbench.clustering.matching import cluster_accuracy
from ncdbench.config.resolve import resolve
from ncdbench.evaluation import protocols
from ncdbench.losses.basics import supervised_ce
from ncdbench.losses.constraints import inter_class, intra_class
from ncdbench.losses.contrastive import info_nce, supcon
from ncdbench.losses.distillation import relation_distillation
from ncdbench.losses.self_labelling import mean_entropy, self_distillation
from ncdbench.losses.swapped import sinkhorn, uno_loss
from ncdbench.methods.base import Context, KnownModel
from ncdbench.models.heads import with_known
from ncdbench.models.views import LARGE_VIEWS
from ncdbench.plugins import METHODS
from ncdbench.training.data import Batch, Task

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
TOLERANCE = {torch.float64: 1e-6, torch.float32: 1e-4}
LARGE = GOLDEN["ncd"]["inputs"]["num_large_views"]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=TOLERANCE, ids=str)
def dtype(request):
    return request.param


class Case:
    """A section's inputs, with the labelled images moved to the front as in a batch."""

    def __init__(self, section, dtype, device):
        inputs, self.outputs = GOLDEN[section]["inputs"], GOLDEN[section]["outputs"]
        labels = torch.tensor(inputs["labels"], device=device)
        order = (labels < 0).byte().argsort(stable=True)
        self.labels, self.images, self.tolerance = labels[labels >= 0], len(labels), TOLERANCE[dtype]
        self.shown, self.free = slice(len(self.labels)), slice(len(self.labels), None)
        self.arrays = {
            name: torch.tensor(values, dtype=dtype, device=device)[..., order, :].requires_grad_()
            for name, values in inputs.items()
            if np.ndim(values) > 1
        }

    def check(self, name, value):
        expected = self.outputs[name]
        assert value.item() == pytest.approx(expected["value"], rel=self.tolerance), name
        gradients = torch.autograd.grad(value, list(self.arrays.values()), retain_graph=True, allow_unused=True)
        for array, gradient in zip(self.arrays, gradients, strict=True):
            norm = 0 if gradient is None else gradient.norm().item()
            assert norm == pytest.approx(expected["grad_norm"].get(array, 0), rel=self.tolerance), (
                name,
                array,
            )


class Given(nn.Module):
    """Stands in for a network and answers with the golden array."""

    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def forward(self, features):
        return self.answer

    def logits(self, features):
        return features


class GivenBatch(Batch):
    def encode(self, tail, *, large_only=False):
        return tail(None)[:LARGE] if large_only else tail(None)


def total(name, case, task, context, **parts):
    """The method's own loss, with the weights of its published recipe, at the end of a run."""
    kind = METHODS.load(name)
    config = resolve(kind, context, "", {}).method
    pretrained = KnownModel(Given(torch.zeros(1)), task.width, task.known)
    method = kind(config, task, pretrained.encoder, pretrained)
    for part, array in parts.items():
        setattr(method, part, Given(case.arrays[array]))
    if "novel" in parts:
        method.head_losses = torch.zeros(case.arrays[parts["novel"]].shape[1])
    batch = GivenBatch(torch.arange(case.images, device=case.labels.device), case.labels, 99, 0.99, [])
    return sum(method.to(case.labels.device).loss(batch).values())


@pytest.mark.parametrize("case", GOLDEN["sinkhorn"])
def test_sinkhorn(case, dtype, device):
    assignment = sinkhorn(torch.tensor(case["logits"], dtype=dtype, device=device), case["epsilon"], case["iterations"])
    np.testing.assert_allclose(assignment.cpu(), case["assignment"], rtol=TOLERANCE[dtype], atol=1e-6)


def test_ncd_losses(dtype, device):
    case = Case("ncd", dtype, device)
    a = case.arrays["known_logits"]
    known = a.shape[-1]
    logits, over = (with_known(a, case.arrays[name]) for name in ("novel_logits", "over_logits"))
    shown, free = logits[:, :, case.shown], logits[:, :, case.free]
    each_head = uno_loss(logits, case.labels, known, large_views=LARGE)
    assert each_head.tolist() == pytest.approx(case.outputs["uno_swapped_per_head"], rel=case.tolerance)

    swapped, swapped_over = each_head.mean(), uno_loss(over, case.labels, known, large_views=LARGE).mean()
    inter, intra = inter_class(shown, free), intra_class(shown[..., :known]) + intra_class(free[..., known:])
    distill = relation_distillation(free[:LARGE], case.arrays["teacher_known_logits"][:LARGE, None, case.free])
    values = {
        "uno_swapped": swapped,
        "uno_swapped_over": swapped_over,
        "uno_total": (swapped + swapped_over) / 2,
        "iic_inter": inter,
        "iic_intra": intra,
        "iic_total": (swapped + swapped_over) / 2 + 0.05 * inter + 0.01 * intra,
        "crkd_distill": distill,
        "crkd_total": swapped + 0.1 * distill,
    }
    assert {*values, "uno_swapped_per_head"} == set(case.outputs)
    for name, value in values.items():
        case.check(name, value)


@pytest.mark.skipif(LARGE != LARGE_VIEWS, reason="the methods draw two large views")
@pytest.mark.parametrize("name", ["uno", "iic", "crkd"])
def test_ncd_methods_give_the_totals(name, dtype, device):
    case = Case("ncd", dtype, device)
    known, novel = (case.arrays[array].shape[-1] for array in ("known_logits", "novel_logits"))
    own = {"teacher": "teacher_known_logits"} if name == "crkd" else {"over": "over_logits"}
    task, context = Task("ncd", known, known + novel, 1), Context("paper", "ncd", True, "cifar100-50")
    case.check(f"{name}_total", total(name, case, task, context, head="known_logits", novel="novel_logits", **own))


def test_gcd_losses_and_simgcds_total(dtype, device):
    case = Case("gcd", dtype, device)
    logits, projections = case.arrays["logits"], case.arrays["projections"]
    task = Task("gcd", int(case.labels.max()) + 1, logits.shape[-1], 1)
    context = Context("paper", "gcd", False, "cub")  # whose entropy weight is 2
    values = {
        "supervised_ce": supervised_ce(logits[:, case.shown], case.labels),
        "self_distill": self_distillation(logits, 0.04),
        "mean_entropy": mean_entropy(logits),
        "info_nce": info_nce(projections),
        "supcon": supcon(projections[:, case.shown], case.labels),
        "simgcd_total": total("simgcd", case, task, context, head="logits", projector="projections"),
    }
    assert set(values) == set(case.outputs)
    for name, value in values.items():
        case.check(name, value)


@pytest.mark.parametrize("case", GOLDEN["matching"], ids=lambda case: case["case"])
def test_scores(case):
    truth, clusters, known = np.array(case["y_true"]), np.array(case["y_pred"]), case["num_known"]
    assert cluster_accuracy(truth, clusters) == pytest.approx(case["cluster_acc"])
    assert protocols.gcd(truth, clusters, known) == pytest.approx(
        {f"gcd/{part}": case[part] for part in ("all", "known", "novel")}
    )
    assert protocols.task_aware(truth, clusters) == pytest.approx(
        {"task-aware/acc": case["cluster_acc"], "task-aware/nmi": case["nmi"], "task-aware/ari": case["ari"]}
    )
    unlab = protocols.task_agnostic(truth, clusters, known)["task-agnostic/unlab"]
    assert unlab == pytest.approx(case["cluster_acc_novel_only"])
