"""A step of the ResNet recipes never needs a value from the device, which would stall a GPU."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ncdbench.pipeline.pretrain import known_model
from ncdbench.pipeline.task import task_of, training_set
from ncdbench.training.loop import Trainer
from tests.helpers import prepared


class Waits(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        masks = name == "index" and any(index is not None and index.dtype == torch.bool for index in args[1])
        if masks or name in ("_local_scalar_dense", "nonzero", "bincount", "masked_select", "_unique2"):
            self.seen.add(name)
        return operation(*args, **(kwargs or {}))


def test_the_watch_notices_a_wait():
    values = torch.arange(3.0)
    with Waits() as waits:
        float(values[values > 1])
    assert waits.seen == {"index", "_local_scalar_dense"}


@pytest.mark.parametrize("method", ["uno", "iic", "crkd", "ours-class", "comex", "opencon"])
def test_a_step_does_not_wait(method, colours, tmp_path):
    options = {"backbone": "resnet18-cifar", "image_size": 8, "preset": "paper", "pretrain_epochs": 0, "device": "cpu"}
    run = prepared(colours, method, setting="ncd", out=tmp_path, set={"batch_size": 8}, **options)
    source, config = run.inputs.source, run.config
    pretrained = known_model(run.inputs, config.pretraining)
    assert pretrained.encoder.layer1[0].conv1.weight.is_contiguous(memory_format=torch.channels_last)
    trainer = Trainer(
        run.request.kind(config.method, task_of(source, 6, 0), None, pretrained), training_set(source), config.schedule
    )
    trainer.begin_epoch(0)
    batch, views = next(trainer.batches(0, torch.Generator().manual_seed(0))), training_set(source).views
    with Waits() as waits:
        views.inputs(views.load(batch.rows, torch.rand(4, 8, views.draws)))
        trainer.step(batch)
    assert not waits.seen
