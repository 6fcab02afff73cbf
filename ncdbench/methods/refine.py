"""Refine: whitening, neighbours, a constrained Ward tree and k-means, before and after a short training."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ncdbench.clustering.kmeans import cluster_means, cluster_sizes
from ncdbench.clustering.refine import Model, Refined, Steps, refine
from ncdbench.losses.basics import unit
from ncdbench.losses.self_labelling import usage_divergence
from ncdbench.methods.base import Context, KnownModel, Method
from ncdbench.methods.simgcd import SimGcd
from ncdbench.models.heads import Prototypes, projector
from ncdbench.models.views import AVERAGED_VIEWS
from ncdbench.training.data import Batch, Task, TrainingSet
from ncdbench.training.schedule import Schedule, Size

LOSS = SimGcd.Config(hidden=512)


class Refine(Method["Refine.Config"]):
    @dataclass(frozen=True)
    class Config(Steps):
        pretrained: bool = True
        averaged_views: Size = AVERAGED_VIEWS
        trained: bool = True  # the last block trains on the pile, from a first clustering
        screened: bool = True  # a user's flagged photos shape no cluster

    published_setting = None
    averages_views = True
    needs_labels = needs_novel = decays_vectors = False
    mean: Tensor
    transform: Tensor
    points: Tensor
    centres: Tensor
    shares: Tensor  # of the images, in each of the first clusters

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        trained = not (context.single_view or context.trained_whole)
        values = {"optimizer": "sgd", "lr": 0.3, "backbone_lr": 0.01, "floor": 0.001, "warmup_epochs": 0}
        values |= {"epochs": 12, "batch_size": 128}
        if trained and not context.quick:
            pretraining = asdict(Schedule(epochs=20, sampler="labelled")) | {"backbone_lr": "auto", "from_means": True}
            values |= {f"pretrain_{name}": value for name, value in pretraining.items()}  # the GCD papers', in NCD too
        start = "ward" if context.true_count else "either"  # benchmarks are even, and Ward's tree is the better there
        return values | {"trained": trained, "sides_apart": context.setting == "ncd", "centres_from": start}

    @classmethod
    def pretrains(cls, config: Config, setting: str) -> bool:
        return config.pretrained

    @classmethod
    def trains_with(cls, config: Config) -> bool:
        return config.trained

    @classmethod
    def screens(cls, config: Config) -> bool:
        return config.screened

    def __init__(self, config: Config, task: Task, encoder: nn.Module, pretrained: KnownModel | None) -> None:
        super().__init__(config, task, encoder, pretrained)
        self._saved = dict.fromkeys(("mean", "transform", "points", "centres"), torch.float)
        if not task.novel:
            self._saved["members"] = torch.long
        if config.sides_apart and task.first_open:
            self._saved["unlabelled"] = torch.bool
        for name, dtype in self._saved.items():
            self.register_buffer(name, torch.empty(0, dtype=dtype))
        if config.trained:
            self.head, self.projector = Prototypes(task.width, task.classes), projector(task.width, LOSS.hidden)
            self.register_buffer("shares", torch.ones(task.classes))

    def start(self, data: TrainingSet) -> None:
        if self.config.trained:
            features = self.features(data)
            clusters = self._refined(features, data.labels.to(features.device)).clusters
            self.head.set(cluster_means(features, clusters, self.task.classes))
            self.shares = (cluster_sizes(clusters, self.task.classes) + 1) / (len(clusters) + self.task.classes)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        features = batch.encode(self.encoder, large_only=True)
        logits, first = self.head(features), self.task.first_open
        terms = LOSS.contrastive_terms(self.projector(features), batch) | LOSS.terms(logits, features, batch, self.task)
        # SimGCD draws the clusters towards equal sizes, which breaks up the common classes of a long tail.
        usage = usage_divergence(logits[:, batch.unlabelled if first else slice(None), first:], self.shares[first:])
        return terms | {"entropy": (1 - LOSS.supervised_weight) * usage}

    def finish(self, data: TrainingSet) -> None:
        features = self.features(data)
        self.fit(features, data.labels.to(features.device))

    def fit(self, features: Tensor, labels: Tensor) -> None:
        found = self._refined(features, labels)
        for name in self._saved:
            setattr(self, name, getattr(found.model, name))
        self._pile = found.clusters[labels < 0], found.confidence[labels < 0]

    def _refined(self, features: Tensor, labels: Tensor) -> Refined:
        task = self.task
        return refine(features, labels, task.classes, self.config, first_open=task.first_open, seed=task.seed)

    def _model(self) -> Model:
        return Model(steps=self.config, **{name: getattr(self, name) for name in self._saved})

    def features(self, data: TrainingSet, encoder: nn.Module | None = None) -> Tensor:
        return data.averaged_features(self.encoder if encoder is None else encoder, self.config.averaged_views)

    def place(self, features: Tensor, first_open: int = 0) -> tuple[Tensor, Tensor]:
        return self._model().predict(features, first_open)

    def pile_predictions(self) -> tuple[Tensor, Tensor]:
        return self._pile

    def scores(self, inputs: Tensor) -> Tensor:
        return self._model().scores(unit(self.encoder(inputs)))

    def spaces(self, inputs: Tensor) -> dict[str, Tensor]:
        return {"final": self._model().whitened(unit(self.encoder(inputs)))}
