"""The one training loop, for pretraining and for every method."""

import math
import time
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ncdbench.console import note, progress
from ncdbench.errors import TrainingError, UserError
from ncdbench.models.heads import Prototypes
from ncdbench.models.running import fast_products, one_ahead
from ncdbench.models.views import LARGE_VIEWS
from ncdbench.training import processes
from ncdbench.training.checkpoints import load_checkpoint, save_checkpoint
from ncdbench.training.data import Batch, TrainingSet
from ncdbench.training.method import Trainable
from ncdbench.training.schedule import Schedule
from ncdbench.training.teacher_features import TeacherFeatures, worth_keeping

History = list[dict[str, float]]


def seed_everything(*numbers: int) -> torch.Generator:
    """Seeds torch, and returns a separate generator for the data, so that all methods see the same batches."""
    for_models, for_data = np.random.SeedSequence(numbers).generate_state(2).tolist()
    torch.manual_seed(for_models)
    return torch.Generator().manual_seed(for_data)


def sampled_rows(labels: Tensor, schedule: Schedule) -> Tensor:
    kept = {"labelled": labels >= 0, "unlabelled": labels < 0}.get(schedule.sampler, labels >= -1)
    return kept.nonzero()[:, 0]


def epoch_batches(labels: Tensor, schedule: Schedule, generator: torch.Generator) -> Tensor:
    """(step, image) rows. An incomplete last batch is dropped, unless it is the only one."""
    rows = sampled_rows(labels, schedule)
    if schedule.sampler in ("balanced", "mostly-labelled") and (labelled := labels >= 0).any():
        rivals = (~labelled).sum() if schedule.sampler == "balanced" else len(labels)
        weights = torch.where(labelled, 1.0, labelled.sum() / rivals)
        rows = torch.multinomial(weights, len(rows), replacement=True, generator=generator)
    else:
        rows = rows[torch.randperm(len(rows), generator=generator)]
    size = min(schedule.batch_size, len(rows))
    return rows[: len(rows) // size * size].view(-1, size)


def make_optimizer(method: Trainable, schedule: Schedule) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in method.named_parameters():
        if parameter.requires_grad and not name.startswith(method.steps_itself):
            own_rate = name.startswith("encoder.") and schedule.backbone_lr is not None
            decays = method.decays_vectors or parameter.ndim > 1
            rate = (schedule.backbone_lr or 0.0) if own_rate else schedule.lr
            groups.setdefault((rate, schedule.weight_decay * decays), []).append(parameter)
    listed = [{"params": group, "full_lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()]
    if schedule.optimizer == "adamw":
        return torch.optim.AdamW(listed, fused=True)
    optimizer = torch.optim.SGD(listed, momentum=0.9, fused=True)
    # Left to make its own, the fused step fails when a parameter gets its first gradient later than the others.
    for group in groups.values():
        optimizer.state.update({parameter: {"momentum_buffer": torch.zeros_like(parameter)} for parameter in group})
    return optimizer


class Trainer:
    def __init__(self, method: Trainable, data: TrainingSet, schedule: Schedule) -> None:
        self.method, self.data, self.schedule = method, data, schedule
        self.device = data.views.device
        # A tail on a trunk is small, and stays in 32 bits unless mixed precision is asked for.
        self.bf16 = data.views.bf16 and not data.views.backbone.class_token_tail
        self.optimizer = make_optimizer(method, schedule)
        self.prototypes = [part for part in method.modules() if isinstance(part, Prototypes) and not part.weight_norm]
        self.model: nn.Module = method
        if processes.count() > 1:
            if self.device.type == "cuda":
                from timm.layers import convert_sync_batchnorm  # torch's own drops timm's fused activations

                method.encoder = convert_sync_batchnorm(method.encoder)
            # The argument that replaces this one is missing from older versions of torch.
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
            self.model = DistributedDataParallel(method, broadcast_buffers=False, find_unused_parameters=True)

    @cached_property
    def teacher_features(self) -> TeacherFeatures | None:
        return None if self.bf16 else worth_keeping(self.method, self.data, self.schedule.epochs)

    def batches(self, epoch: int, generator: torch.Generator) -> Iterator[Batch]:
        labels, views = self.data.labels, self.data.views

        def jobs() -> Iterator[tuple[Tensor, Tensor]]:
            for rows in epoch_batches(labels, self.schedule, generator):
                rows = rows[(labels[rows] < 0).byte().argsort(stable=True)]
                rows = torch.cat([rows, self.method.extra_rows(generator)])
                if len(rows) < processes.count():
                    raise UserError(f"A batch of {len(rows)} cannot be shared among {processes.count()} processes.")
                shape = LARGE_VIEWS + self.schedule.small_views, len(rows), views.draws
                yield rows, torch.rand(shape, generator=generator)

        def load(job: tuple[Tensor, Tensor]) -> object:
            mine = processes.share(len(job[0]))
            return views.load(job[0][mine], job[1][:, mine])

        teachers, bf16 = self.teacher_features, self.bf16 or views.mixed_precision
        size = min(self.schedule.batch_size, len(sampled_rows(labels, self.schedule)))
        done = self.method.batch_progress(epoch, self.schedule.epochs)
        for (rows, draws), loaded in one_ahead(load, jobs()):
            shown = labels[rows[:size]]
            rows, shown = views.on_device(rows), views.on_device(shown[shown >= 0])
            batch = Batch(rows, shown, epoch, done, views.for_batch(loaded), bf16)
            if teachers:
                batch.ready.update(teachers.of(rows, draws))
            yield batch

    def begin_epoch(self, epoch: int) -> float:
        factor = self.method.rate_factor(self.schedule, epoch)
        for group in self.optimizer.param_groups:
            group["lr"] = group["full_lr"] * factor
        with torch.no_grad():
            self.method.eval().begin_epoch(self.data, epoch, self.schedule.epochs)
        self.method.train()
        return self.schedule.lr * factor

    def step(self, batch: Batch) -> dict[str, Tensor]:
        with fast_products(self.device, tf32=self.data.views.tf32):
            terms: dict[str, Tensor] = self.model(batch)
            loss = torch.stack(list(terms.values())).sum()
            self.method.zero_grad()
            loss.backward()
        self.optimizer.step()
        with torch.no_grad():
            self.method.after_step()
            for head in self.prototypes:
                head.weight.div_(head.weight.norm(dim=-1, keepdim=True).clamp(min=1e-12))
        return {"loss": loss.detach()} | {name: value.detach() for name, value in terms.items()}


def train(
    method: Trainable, data: TrainingSet, schedule: Schedule, checkpoint: Path, title: str, prefix: str = ""
) -> tuple[History, float]:
    """Trains `method` in place, from `checkpoint` if there is one. Returns each epoch's losses and the seconds spent.

    Every epoch seeds itself, so a resumed run repeats exactly what an unbroken one does. `prefix` is that of the
    schedule's --set keys.
    """
    began, seed = time.monotonic(), method.task.seed
    history: History = []
    trainer = Trainer(method, data, schedule) if schedule.epochs else None
    if trainer and processes.from_first(checkpoint.exists):
        history, spent = load_checkpoint(checkpoint, method, trainer.optimizer)
        began -= spent
        note(f"{title}: resuming after epoch {len(history)}")
    else:
        seed_everything(seed, 1)
        with torch.no_grad():
            method.eval().start(data)
        for buffer in method.buffers():  # as a checkpoint restores it, since a GPU rounds by the layout
            buffer.data = buffer.contiguous()
    steps = max(1, len(sampled_rows(data.labels, schedule)) // schedule.batch_size)
    with progress(title, steps * (schedule.epochs - len(history))) as advance:
        while trainer and (epoch := len(history)) < schedule.epochs:
            generator = seed_everything(seed, 2, epoch)
            rate = trainer.begin_epoch(epoch)
            sums: dict[str, Tensor] = {}
            for batch in trainer.batches(epoch, generator):
                sums = {name: value + sums.get(name, 0) for name, value in trainer.step(batch).items()}
                advance(1)
            # Checked once an epoch, so that no step waits for the device.
            means = {name: float(value) / steps for name, value in sums.items()}
            if not math.isfinite(means["loss"]):
                rates = ["lr"] if schedule.backbone_lr is None else ["lr", "backbone_lr"]
                fix = " or ".join(f"--set {prefix}{name}=..." for name in rates)
                raise TrainingError(f"{title}: the loss is not finite in epoch {epoch + 1}. Try a lower rate: {fix}")
            history.append({"epoch": epoch + 1, "lr": rate, **means})
            if processes.is_first():
                save_checkpoint(checkpoint, method, trainer.optimizer, [history, time.monotonic() - began])
    seed_everything(seed, 3)
    with torch.no_grad():
        method.eval().finish(data)
    return history, time.monotonic() - began
