"""SNCD: UNO, tied to a classifier made of the class names' word vectors (Wang et al. 2024).

It is told the names of the novel classes, though never which image has which.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.data.words import name_vectors
from ncdbench.losses.basics import unit
from ncdbench.losses.semantics import mutual_information, name_scores
from ncdbench.methods.base import Context, KnownModel
from ncdbench.methods.uno import Uno
from ncdbench.models.views import LARGE_VIEWS
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Share, Size, Weight

ENTRIES = 16  # of each class in the memory


class Sncd(Uno):
    @dataclass(frozen=True)
    class Config(Uno.Config):
        word_vectors: str | None = None  # a GloVe text file
        information_weight: Weight = 0.1
        novel_from: Share = 0.5  # the share of the run after which clusters get names and memories
        voters: Size = 32

    config: Config
    sees_class_names = True
    words: Tensor
    memory: Tensor
    is_filled: Tensor
    oldest: Tensor

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        paper = {"overcluster": 5, "novel_from": 0.0 if context.data == "cifar100-50" else 0.5}
        return super().defaults(context) | (paper if context.paper_resnet else {"voters": 8} if context.quick else {})

    @classmethod
    def departures(cls, config: Any, blocks: int) -> list[str]:
        return [] if config.word_vectors else ["names compared by their spelling, not by GloVe"]

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel) -> None:
        super().__init__(config, task, encoder, pretrained)
        for name, kind in ("words", None), ("memory", None), ("is_filled", torch.bool), ("oldest", torch.long):
            self.register_buffer(name, torch.empty(0, dtype=kind))

    def read_names(self, known: list[str], novel: list[str]) -> None:
        self.words = unit(torch.tensor(name_vectors([*known, *novel], self.config.word_vectors)).float())

    def start(self, data: TrainingSet) -> None:
        super().start(data)
        features = data.averaged_features(self.encoder, 10)
        self.memory = features.new_zeros(len(self.words), ENTRIES, self.task.width)
        self.is_filled = torch.arange(len(self.words), device=features.device) < self.task.known
        self.oldest = torch.zeros(self.task.known, dtype=torch.long, device=features.device)
        for known in range(self.task.known):
            self._remember(known, features[(data.labels == known).to(features.device)])

    def _remember(self, name: int, features: Tensor) -> None:
        drawn = torch.multinomial(torch.ones(len(features)), ENTRIES, len(features) < ENTRIES)
        self.memory[name], self.is_filled[name] = features[drawn.to(features.device)], True

    def begin_epoch(self, data: TrainingSet, epoch: int, epochs: int) -> None:
        """A cluster takes the novel name whose surest images it mostly holds, and lends that name its features."""
        super().begin_epoch(data, epoch, epochs)
        known, voters = self.task.known, self.config.voters
        if epoch <= self.config.novel_from * epochs or len(self.words) == known:
            return
        features = data.features(self.encoder)[data.unlabelled.to(self.words.device)]
        clusters = self.logits(features[None])[0, 0, :, known:].argmax(1)
        scores = torch.cat(
            [name_scores(part, self.memory, self.is_filled, self.words) for part in features.split(1024)]
        )
        chances, names = (scores / self.config.tau).softmax(1)[:, known:].max(1)
        for name in (names.bincount() >= voters).nonzero()[:, 0].tolist():
            votes = clusters[chances.where(names == name, -1).topk(voters).indices].bincount()
            if votes.max() > voters // 2:
                self._remember(known + name, unit(features[clusters == votes.argmax()]))

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        config, known, features = self.config, self.task.known, batch.encode(self.encoder)
        logits = self.logits(features)
        terms = self.swapped_terms(features, logits, batch)
        features, scores = features[:LARGE_VIEWS], logits[:LARGE_VIEWS] / config.tau
        names = name_scores(features, self.memory, self.is_filled, self.words) / config.tau
        tie = mutual_information(scores.softmax(-1), names[:, None].softmax(-1))
        shown, free = scores[:, :, batch.labelled, :known], scores[:, :, batch.unlabelled, known:]
        pairs = min(shown.shape[2], free.shape[2])
        cross = mutual_information(shown[:, :, :pairs].softmax(-1), free[:, :, :pairs].softmax(-1))
        self._renew(unit(features[0, batch.labelled].detach()), batch.labels)
        weight = config.information_weight
        return terms | {"tie": -weight * tie.mean(), "cross": -weight * cross.mean()}

    def _renew(self, features: Tensor, labels: Tensor) -> None:
        """Each known class in the batch replaces its oldest entry by its first image there."""
        if len(labels):
            classes = torch.arange(self.task.known, device=labels.device)
            is_there, first = (classes[:, None] == labels).float().max(1)
            newest = torch.lerp(self.memory[classes, self.oldest], features[first], is_there[:, None])
            self.memory = self.memory.index_put((classes, self.oldest), newest)
            self.oldest = (self.oldest + is_there.long()) % ENTRIES
