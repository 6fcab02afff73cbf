"""Each ablation field changes what it should, and nothing else."""

import math

import pytest
import torch
from torch import nn

from ncdbench.errors import UserError
from ncdbench.losses.basics import unit
from ncdbench.losses.distillation import relation_distillation
from ncdbench.losses.relations import class_cycle, instance_consistency
from ncdbench.losses.transfer import feature_mse, mutual_information
from ncdbench.records.variants import VARIANTS, variant_name
from ncdbench.training.schedule import Schedule

BASE = {"supervised", "entropy", "distill"}


@pytest.fixture
def terms(build, batch):
    """The terms of a second step, when memories are no longer empty."""

    def of(name, setting=None, **values):
        method = build(name, setting, **values)
        method.loss(batch(seed=4))
        return {term: value.item() for term, value in method.loss(batch()).items()}

    return of


def test_ours_class_is_uno_minus_the_class_term_plus_the_instance_term(build, batch, terms):
    method, images = build("ours-class"), batch()
    logits = method.logits(images.encode(method.encoder))
    sides = [logits[:, :, rows].split([3, 4], -1) for rows in (images.labelled, images.unlabelled)]
    own = {"class": -class_cycle(*sides).item(), "instance": 0.1 * instance_consistency(*sides, 1).item()}
    assert terms("ours-class") == pytest.approx(terms("uno") | own)
    as_released = terms("ours-class", instance_over_tau=True)["instance"]
    assert as_released == pytest.approx(0.1 * instance_consistency(*sides, 0.1).item())


def test_ours_class_switches_and_weights(terms):
    full = terms("ours-class")
    assert terms("ours-class", class_loss=False) == {key: full[key] for key in ("swapped", "instance")}
    assert terms("ours-class", instance_loss=False) == {key: full[key] for key in ("swapped", "class")}
    assert terms("ours-class", class_loss=False, instance_loss=False) == terms("uno")
    scaled = {"class": 3 * full["class"], "instance": 5 * full["instance"]}
    assert terms("ours-class", alpha=3, beta=0.5) == pytest.approx(full | scaled)


@pytest.mark.parametrize(
    ("name", "values", "changed"),
    [
        ("ours-class", {"reading": "unit-rows"}, {"class"}),
        ("ours-class", {"reading": "softmax-rows"}, {"class"}),
        ("ours-akt", {"beta": 0.5}, {"transfer"}),
        ("ours-akt", {"channel_selection": False}, {"transfer"}),
        ("ours-akt", {"mixed_negatives": False}, {"transfer"}),
        ("ours-akt", {"memory": 5}, {"transfer"}),
        ("ours-akt", {"transfer": "mse"}, {"transfer"}),
        ("ours-akt", {"transfer": "kl"}, {"transfer"}),
        ("ours-akt", {"adapter": False}, {"transfer", "adapter"}),
        ("ours-akt", {"adapter_layers": 0}, {"transfer", "adapter"}),
        ("ours-akt", {"adapter_layers": 2}, {"transfer", "adapter"}),
        ("ours-akt", {"beta": 0}, {"transfer", "adapter"}),
        ("ours-akt", {"entropy_weight": 2}, {"entropy", "adapter"}),
        ("ours-akt", {"supervised_weight": 0.65}, {*BASE, "adapter"}),
        ("ours-akt", {"unsupervised": "pairwise"}, {"distill", "pair", "adapter"}),
        ("ours-akt", {"unsupervised": "ot"}, {"distill", "entropy", "swapped", "adapter"}),
    ],
)
def test_a_field_changes_only_its_own_terms(terms, name, values, changed):
    usual, varied = terms(name), terms(name, **values)
    assert {term for term in usual | varied if usual.get(term) != varied.get(term)} == changed


@pytest.mark.parametrize("name", ["ours-akt", "crkd"])
def test_the_right_answer_on_even_classes_costs_no_entropy(build, batch, device, name):
    def entropy(**values):
        method = build(name, "gcd", tau=0.01, **values)
        method.encoder = nn.Identity()
        with torch.no_grad():
            method.head.set(torch.eye(7, 12, device=device))
        return method.loss(batch(range(56)))["entropy"].item()

    assert entropy() == pytest.approx(0, abs=0.002)
    pile = [4 / 44] * 3 + [8 / 44] * 4  # half of each known class is labelled
    uneven = 0.65 * sum(share * math.log(7 * share) for share in pile)
    assert entropy(unsupervised_on="unlabelled") == pytest.approx(uneven, abs=0.005)


def test_crkd_in_gcd_adds_one_term_to_either_loss(terms):
    base, original = terms("crkd", "gcd"), terms("crkd", "gcd", gcd_loss="ot")
    assert set(base) == {*BASE, "relation"}
    assert original == pytest.approx(terms("uno", "gcd") | {"relation": base["relation"]})


@pytest.mark.parametrize("variant", ["nmi-loss", "nmi-loss+adapter", "with-nsg", "mse-loss", "kl-loss"])
def test_transfer_draws_the_unlabelled_images_to_the_right_target(build, batch, variant):
    method, images = build("ours-akt", **VARIANTS["ours-akt"][variant]), batch()
    method.loss(batch(seed=4))
    student, teacher = (images.encode(net)[:, images.unlabelled] for net in (method.encoder, method.teacher))
    adapted, earlier = method.adapter(teacher), method.negatives.rows
    expected = {
        "nmi-loss": mutual_information(student, teacher, earlier, select_channels=False),
        "nmi-loss+adapter": mutual_information(student, adapted, earlier, select_channels=False),
        "with-nsg": mutual_information(student, adapted, earlier, select_channels=True),
        "mse-loss": feature_mse(student, teacher),
        "kl-loss": relation_distillation(method.head(student), method.teacher.logits(teacher), weighted=False),
    }
    torch.testing.assert_close(method.loss(images)["transfer"], 0.1 * expected[variant])


def reached(method, loss):
    """The parts of `method` that `loss` would move."""
    method.zero_grad()
    loss.backward(retain_graph=True)
    return {name.split(".")[0] for name, value in method.named_parameters() if value.grad is not None}


def test_the_adapter_learns_from_its_own_loss_alone_and_no_teacher_learns(build, batch):
    method = build("ours-akt")
    terms = method.loss(batch())
    assert reached(method, terms["transfer"]) == {"encoder"}
    assert reached(method, terms["adapter"]) == {"adapter", "adapter_head"}
    crkd = build("crkd")
    assert reached(crkd, crkd.loss(batch())["relation"]) == {"encoder", "head", "novel"}
    assert not method.teacher.encoder.training and not crkd.teacher.encoder.training


def test_an_adapter_that_learns_first_is_frozen_while_the_student_learns(build, batch):
    method = build("ours-akt", adapter_stage=0.5)
    assert reached(method, sum(method.loss(batch(epoch=4)).values())) == {"adapter", "adapter_head"}
    assert reached(method, sum(method.loss(batch(epoch=5)).values())) == {"encoder", "head"}
    assert [method.batch_progress(epoch, 10) for epoch in range(10)] == [0, 0.2, 0.4, 0.6, 0.8] * 2
    rates = [method.rate_factor(Schedule(epochs=4, floor=0), epoch) for epoch in range(4)]
    assert rates == pytest.approx([1, 0.5, 1, 0.5])


@pytest.mark.parametrize("values", [{"beta": 0}, {"adapter": False}, {"frozen_teacher": True}, {"adapter_stage": 0.04}])
def test_an_adapter_stage_that_would_not_run_is_refused(build, values):
    with pytest.raises(UserError, match="adapter_stage"):
        build("ours-akt", **{"adapter_stage": 0.5} | values)


def test_clustering_on_the_frozen_teacher_trains_only_prototypes(build, batch, data):
    method = build("ours-akt", frozen_teacher=True)
    terms = method.loss(batch())
    assert set(terms) == BASE and reached(method, sum(terms.values())) == {"head"}
    assert torch.equal(data.features(method.encoder), data.features(build("ours-akt").teacher))


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_adapter_depth(build, data, depth):
    method = build("ours-akt", adapter_layers=depth)
    assert [type(layer) for layer in method.adapter] == [nn.Linear, nn.ReLU] * depth
    assert method.side_scores(data.views.points)["adapter"].shape == (56, 7)


def test_the_memory_holds_both_spaces_newest_first(build, batch):
    mixed, plain, images = build("ours-akt"), build("ours-akt", mixed_negatives=False, memory=70), batch()
    for method in (mixed, plain):
        assert method.loss(batch(seed=4))["transfer"] == 0  # it is filled after the loss is taken
        method.loss(images)
    assert len(mixed.negatives.rows) == 2 * 2 * 2 * 11  # steps, spaces, views, unlabelled images
    spaces = torch.cat([images.encode(plain.encoder), plain.adapter(images.encode(plain.teacher))])
    assert len(plain.negatives.rows) == 70
    torch.testing.assert_close(plain.negatives.rows[:64], unit(spaces).flatten(0, 1))


def test_rows_take_the_papers_names_or_spell_out_their_changes():
    assert variant_name("ours-akt", {"beta": 0}) == "baseline"
    assert variant_name("ours-akt", {"memory": 9, "beta": 0.5}) == "beta=0.5, memory=9"
    assert variant_name("ours-akt", {}) == ""
