import pytest
import torch

from ncdbench.runs.discover import Run
from ncdbench.runs.options import RunOptions
from ncdbench.training import loop


@pytest.fixture
def trainer(colours, small):
    run = Run(colours, "simgcd", RunOptions(**small))
    method = run.kind(run.config.method, run.space.task(6), run.space.backbone.new_tail(), None)
    return loop.Trainer(method.to(run.space.device), run.space.training_set, run.config.schedule)


@pytest.fixture
def first_batch(trainer):
    """Makes the trainer's first batch anew."""
    return lambda: next(trainer.batches(0, torch.Generator().manual_seed(0)))
