"""Preset `paper` resolves to the published settings."""

import pytest

from ncdbench.config.resolve import resolve
from ncdbench.methods.base import Context
from ncdbench.plugins import METHODS


def recipe(method, setting, data, **given):
    resnet = setting == "ncd" and data.startswith("cifar")
    return resolve(METHODS.load(method), Context("paper", setting, resnet, data), "dino-vitb16", given)


def row(stage):
    floor = round(stage.lr * stage.floor, 9)
    return (
        stage.optimizer,
        stage.lr,
        floor,
        stage.weight_decay,
        stage.epochs,
        stage.warmup_epochs,
        stage.batch_size,
    )


@pytest.mark.parametrize("method", ["uno", "iic", "crkd", "ours-class"])
def test_ncd(method):
    resnet, vit = recipe(method, "ncd", "cifar100-50"), recipe(method, "ncd", "cub")
    assert row(resnet.pretraining) == ("sgd", 0.1, 1e-3, 1e-4, 200, 10, 256)
    assert row(resnet.schedule) == ("sgd", 0.4, 1e-3, 1.5e-4, 500, 10, 512)
    assert row(vit.pretraining) == ("adamw", 1e-3, 1e-4, 1.5e-4, 50, 5, 512)
    assert row(vit.schedule) == ("adamw", 1e-3, 1e-4, 1.5e-4, 100, 10, 512)
    heads = [(run.method.heads, run.method.overcluster, run.schedule.small_views) for run in (resnet, vit)]
    assert heads == [(4, 0 if method == "crkd" else 3, 2), (2, 0, 0)]
    assert resnet.schedule.sampler == vit.schedule.sampler == "shuffle"


@pytest.mark.parametrize(
    ("method", "pretraining", "epochs"),
    [("gcd", 0, 200), ("simgcd", 0, 200), ("ours-akt", 20, 100), ("crkd", 20, 100)],
)
def test_gcd(method, pretraining, epochs):
    run = recipe(method, "gcd", "cub")
    assert row(run.schedule) == ("sgd", 0.1, 1e-4, 5e-5, epochs, 0, 128) and run.schedule.sampler == "balanced"
    assert (run.pretraining and row(run.pretraining)) == (("sgd", 0.1, 1e-4, 5e-5, 20, 0, 128) if pretraining else None)
    assert getattr(run.method, "head_start", "random") == "random"


def test_weights_that_depend_on_the_data():
    iic = [recipe("iic", "ncd", data).method for data in ("cifar10", "cifar100-80", "cifar100-50")]
    assert [(each.overcluster, each.inter_weight) for each in iic] == [(10, 0.05), (5, 0.02), (3, 0.05)]
    assert [recipe("simgcd", "gcd", data).method.entropy_weight for data in ("cifar100-80", "cub", "cars")] == [4, 2, 1]


def test_a_shortened_run_keeps_the_share_of_its_warm_up():
    run = recipe("uno", "ncd", "cub", epochs=20, heads=2, tau=0.2)
    assert (run.schedule.warmup_epochs, run.pretraining.warmup_epochs, run.overrides) == (2, 5, {"tau": 0.2})


@pytest.mark.parametrize(("classes", "batch"), [(10, 128), (50, 250), (1000, 512)])
def test_quick_batches_hold_several_images_of_each_class(classes, batch):
    def size(method, setting):
        context = Context("quick", setting, False, "", classes)
        return resolve(METHODS.load(method), context, "dinov2-small", {}).schedule.batch_size

    assert [size("uno", "ncd"), size("orca", "gcd"), size("ours-akt", "gcd")] == [batch, batch, 128]
