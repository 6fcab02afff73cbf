from dataclasses import dataclass, replace

import pytest
import torch

from ncdbench.methods.ours_akt import OursAkt
from ncdbench.pipeline.pretrain import known_model
from ncdbench.pipeline.task import task_of, training_set
from ncdbench.training import loop, teacher_features
from tests.helpers import prepared


def trainer_of(name, data, options, kind=None):
    run = prepared(data, name, **options)
    source, config = run.inputs.source, run.config
    pretrained = known_model(run.inputs, config.pretraining)
    method = (kind or run.request.kind)(
        config.method, task_of(source, 6, 0), source.backbone.new_tail(), pretrained
    ).to(source.device)
    return loop.Trainer(method, training_set(source), config.schedule)


@pytest.mark.parametrize("name", ["ours-akt", "crkd"])
def test_kept_features_equal_the_teachers_own_and_spare_it_every_step(name, colours, small):
    trainer = trainer_of(name, colours, small | {"views": 3})
    teacher, passes = trainer.method.teacher, []
    teacher.register_forward_hook(lambda *_: passes.append(1))
    trainer.begin_epoch(0)
    for batch in trainer.batches(0, torch.Generator().manual_seed(0)):
        passes.clear()
        trainer.step(batch)
        assert not passes
        torch.testing.assert_close(batch.encode(teacher), replace(batch).encode(teacher))
        assert passes == [1]


def test_a_subclass_that_updates_its_teacher_sees_the_update(colours, small):
    class MovingTeacher(OursAkt):
        def begin_epoch(self, data, epoch, epochs):
            self.teacher.encoder.norm.bias.data += 1

    trainer = trainer_of("ours-akt", colours, small, MovingTeacher)
    teacher = trainer.method.teacher
    for epoch in range(2):
        trainer.begin_epoch(epoch)
        batch = next(trainer.batches(epoch, torch.Generator().manual_seed(0)))
        torch.testing.assert_close(batch.encode(teacher).flatten(0, 1), teacher(batch.inputs[0]))


def test_a_batch_with_kept_features_encodes_with_a_callable_that_has_no_hash(colours, small):
    @dataclass
    class FirstRow:
        def __call__(self, inputs):
            return inputs[:, 0]

    batch = next(trainer_of("ours-akt", colours, small).batches(0, torch.Generator().manual_seed(0)))
    assert batch.ready
    assert torch.equal(batch.encode(FirstRow()).flatten(0, 1), batch.inputs[0][:, 0])


def test_none_are_kept_when_that_saves_nothing_or_takes_too_much_memory(colours, small, monkeypatch):
    assert not trainer_of("ours-akt", colours, small | {"views": 4}).teacher_features  # as many as two epochs draw
    assert not trainer_of("ours-akt", colours, small | {"views": "fresh"}).teacher_features
    (table,) = trainer_of("ours-akt", colours, small).teacher_features.tables.values()
    monkeypatch.setattr(teacher_features, "MOST_BYTES", table.nbytes - 1)
    assert not trainer_of("ours-akt", colours, small).teacher_features
