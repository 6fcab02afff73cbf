"""The AKT paper's method: adaptive knowledge transfer from a frozen model of the known classes."""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ncdbench.clustering.kmeans import cluster_means
from ncdbench.errors import UserError
from ncdbench.losses.basics import unit
from ncdbench.losses.distillation import relation_distillation
from ncdbench.losses.transfer import feature_mse, mixed_negatives, mutual_information
from ncdbench.methods.base import Context, KnownModel, Teacher
from ncdbench.methods.base_loss import BaseLoss, akt_images
from ncdbench.methods.one_head import HeadStart, OneHead, SimGcdHead
from ncdbench.models.heads import Memory
from ncdbench.records.variants import VARIANTS
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Schedule, Size, Weight, second_stage_from, within_stage


class OursAkt(OneHead["OursAkt.Config"]):
    @dataclass(frozen=True)
    class Config(BaseLoss, SimGcdHead):
        beta: Weight = 0.1
        transfer: Literal["nmi", "mse", "kl"] = "nmi"
        adapter: bool = True
        adapter_layers: Annotated[int, Field(ge=0, le=8)] = 1
        adapter_stage: Annotated[float, Field(ge=0, le=0.5)] = 0.0  # the share of the epochs in which it learns alone
        channel_selection: bool = True
        mixed_negatives: bool = True
        memory: Size = 2048
        frozen_teacher: bool = False  # train only prototypes, on the teacher's features
        student_start: Literal["backbone", "pretrained"] = "backbone"
        head_start: HeadStart = "random"

    quick_rate = 0.3
    variants = VARIANTS["ours-akt"]
    fixed_teachers = True

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return super().defaults(context) | {
            "student_start": "pretrained" if context.trained_whole else "backbone",
            "weight_norm": not context.quick,
            "unsupervised_on": akt_images(context),
        }

    @classmethod
    def pretrains(cls, config: Config, setting: str) -> bool:
        return config.beta > 0 or config.frozen_teacher or config.student_start == "pretrained"

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained if config.student_start == "pretrained" else None)
        self.transfers = config.beta > 0 and not config.frozen_teacher
        self.adapts = self.transfers and config.adapter
        if config.frozen_teacher:
            self.encoder = Teacher(pretrained)
        if self.transfers:
            self.teacher = Teacher(pretrained)
            self.negatives = Memory(config.memory, task.width)
            depth = config.adapter_layers if self.adapts else 0
            layers = [layer for _ in range(depth) for layer in (nn.Linear(task.width, task.width), nn.ReLU())]
            self.adapter = nn.Sequential(*layers)
        if self.adapts:
            self.adapter_head = self.new_head(task.classes)
        elif config.adapter_stage:
            raise UserError("adapter_stage needs the adapter, which beta=0, adapter=false or frozen_teacher drops.")
        self.student_from = 0  # an epoch, which `begin_epoch` sets

    def start(self, data: TrainingSet) -> None:
        super().start(data)
        if self.adapts and self.config.head_start == "kmeans":  # the adapter's head starts from the same clusters
            features, labels = data.unit_features(self.encoder)
            first = self.task.first_open
            clusters = torch.where(labels >= 0, labels, first + self.head(features)[:, first:].argmax(1))
            adapted = unit(self.adapter(data.features(self.teacher)))
            self.adapter_head.set(cluster_means(adapted, clusters, self.task.classes))

    def rate_factor(self, schedule: Schedule, epoch: int) -> float:
        return schedule.factor_in_two_stages(epoch, self.config.adapter_stage)

    def batch_progress(self, epoch: int, epochs: int) -> float:
        done, length = within_stage(epoch, epochs, self.config.adapter_stage)
        return done / length

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        self.student_from = second_stage_from(epochs, self.config.adapter_stage)
        if self.config.adapter_stage and not self.student_from:
            raise UserError("This adapter_stage is less than one epoch. Raise it, or --epochs.")

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config = self.config
        if batch.epoch < self.student_from:
            return self._adapter_terms(self.adapter(batch.encode(self.teacher, large_only=True)), batch)
        student = batch.encode(self.encoder, large_only=True)
        logits = self.head(student)
        terms = config.terms(logits, student, batch, self.task)
        if not self.transfers:
            return terms
        teacher = batch.encode(self.teacher, large_only=True)
        target = self.adapter(teacher)
        if self.adapts and not self.student_from:
            terms |= self._adapter_terms(target, batch)

        rows = batch.unlabelled
        if config.transfer == "mse":
            transfer = feature_mse(student[:, rows], target[:, rows])
        elif config.transfer == "kl":
            relations = self.teacher.logits(teacher[:, rows])
            transfer = relation_distillation(logits[:, rows], relations, tau=config.tau, weighted=False)
        else:
            transfer = mutual_information(
                student[:, rows],
                target[:, rows],
                self.negatives.rows,
                select_channels=config.channel_selection,
                tau=config.tau,
            )
            self.negatives.push(torch.cat([self._negatives(space, batch) for space in (student, target)]))
        return terms | {"transfer": config.beta * transfer}

    def _adapter_terms(self, target: Tensor, batch: Batch) -> dict[str, Tensor]:
        terms = self.config.terms(self.adapter_head(target), target, batch, self.task)
        return {"adapter": reduce(torch.add, terms.values())}

    def _negatives(self, features: Tensor, batch: Batch) -> Tensor:
        if not self.config.mixed_negatives:
            return unit(features.flatten(0, 1))
        return mixed_negatives(features[:, batch.labelled].flatten(0, 1), features[:, batch.unlabelled].flatten(0, 1))

    def side_scores(self, inputs: Tensor) -> dict[str, Tensor]:
        return {"adapter": self.adapter_head(self.adapter(self.teacher(inputs)))} if self.adapts else {}

    def spaces(self, inputs: Tensor) -> dict[str, Tensor]:
        spaces = {"teacher": self.teacher(inputs)} if self.transfers else {}
        if self.adapts:
            spaces["adapter"] = self.adapter(spaces["teacher"])
        return spaces | super().spaces(inputs)

    def matrices(self, spaces: dict[str, Tensor], labels: Tensor) -> dict[str, Tensor]:
        if not (self.transfers and self.config.channel_selection):
            return {}
        selected = (spaces.get("adapter", spaces["teacher"])[labels < 0] > 0).float()
        first = self.task.first_open
        clusters = first + self.head(spaces["final"][labels < 0])[:, first:].argmax(1)
        shares = cluster_means(selected, clusters, self.task.classes)[first:]
        return {"Channel selection: share of each cluster's images (rows) that keep a channel": shares}
