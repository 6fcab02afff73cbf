import pytest
import torch
from torch import nn

from ncdbench.errors import UserError
from ncdbench.methods.base import Method
from ncdbench.training.checkpoints import load_state, read_tensors, save_tensors
from ncdbench.training.data import Task
from ncdbench.training.loop import epoch_batches, make_optimizer
from ncdbench.training.schedule import Schedule

LABELS = torch.tensor([0] * 1000 + [-1] * 3000)


def batches(**schedule):
    return epoch_batches(LABELS, Schedule(**schedule), torch.Generator().manual_seed(0))


# Of 4,000 images 1,000 are labelled. SelEx gives each of the others a quarter of the weight: 1,000 against 750.
@pytest.mark.parametrize(("sampler", "share"), [("balanced", 0.5), ("mostly-labelled", 4 / 7)])
def test_the_labelled_share_of_weighted_batches(sampler, share):
    rows = batches(sampler=sampler)
    assert rows.shape == (31, 128)
    assert (LABELS[rows] >= 0).float().mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [("shuffle", range(4000)), ("labelled", range(1000)), ("unlabelled", range(1000, 4000))],
)
def test_a_shuffle_visits_each_of_its_images_once(sampler, expected):
    for size in (100, 9999):
        rows = batches(sampler=sampler, batch_size=size).flatten().tolist()
        assert rows != sorted(rows) == list(expected)


def test_the_rate_rises_from_the_floor_and_follows_a_cosine_back():
    schedule = Schedule(epochs=25, warmup_epochs=5, floor=0.1)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    cosine, expected = (
        torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20, 0.1),
        [0.1, 0.325, 0.55, 0.775, 1],
    )
    for _ in range(20):
        expected += cosine.get_last_lr()
        optimizer.step()
        cosine.step()
    assert [schedule.factor(epoch) for epoch in range(25)] == pytest.approx(expected)


def test_milestones():
    schedule = Schedule(epochs=200, milestones=(0.7, 0.9))
    assert [schedule.factor(epoch) for epoch in (139, 140, 179, 180)] == pytest.approx([1, 0.1, 0.1, 0.01])


def test_the_backbone_has_its_own_rate_and_vectors_may_escape_decay():
    method = Method(None, Task("gcd", 1, 2, 2), nn.Linear(2, 2), None)
    method.head, method.decays_vectors = nn.Linear(2, 2, bias=False), False
    groups = make_optimizer(method, Schedule(lr=0.5, backbone_lr=0.01, weight_decay=0.1)).param_groups
    assert [(group["full_lr"], group["weight_decay"]) for group in groups] == [
        (0.01, 0.1),
        (0.01, 0),
        (0.5, 0.1),
    ]


def test_saved_weights_that_are_damaged_or_do_not_fit_are_named(tmp_path):
    with pytest.raises(UserError, match="differ in bias"):
        load_state(nn.Linear(1, 1), {"weight": torch.zeros(1, 1)})
    (tmp_path / "checkpoint.safetensors").write_bytes(b"torn")
    with pytest.raises(UserError, match="Delete the folder"):
        read_tensors(tmp_path / "checkpoint.safetensors")


def test_weights_are_as_readable_as_the_runs_other_files(tmp_path):
    save_tensors(tmp_path / "weights.safetensors", {"weight": torch.ones(1)})
    (tmp_path / "result.json").touch()
    assert (tmp_path / "weights.safetensors").stat().st_mode == (tmp_path / "result.json").stat().st_mode
