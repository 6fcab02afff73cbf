"""Choosing how far pretraining may move the backbone, by what that does to known classes that it has not seen."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from ncdbench.clustering.refine import BEST
from ncdbench.clustering.whitening import whitening, within_class_differences
from ncdbench.config.resolve import PRETRAIN, Pretraining
from ncdbench.errors import TrainingError
from ncdbench.inputs.source import Source
from ncdbench.losses.basics import unit
from ncdbench.methods.pretraining import Supervised
from ncdbench.models.views import AVERAGED_VIEWS
from ncdbench.records.folder import PretrainFolder
from ncdbench.training import processes
from ncdbench.training.data import Task, TrainingSet
from ncdbench.training.loop import seed_everything, train

SLOWER = 100, 10, 1  # times than the head does the backbone learn; the gentlest is first, and wins a tie
PARTS = 4  # a fold holds out one such part of the classes
MANY_CLASSES = 80  # from which one fold is enough
MOST_QUERIES, MOST_IMAGES = 1500, 10_000


class Trial(NamedTuple):
    rate: float
    schedule: Pretraining
    task: Task
    labels: Tensor  # -1 for the images of the classes that are held out
    checkpoint: Path


def trials(config: Pretraining, task: Task, labels: Tensor, folder: PretrainFolder) -> Iterator[Trial]:
    """`labels` are those of the labelled images. There is no trial where too few classes are known to spare some."""
    folds = 0 if task.known < PARTS else 1 if task.known >= MANY_CLASSES else 2
    for fold in range(folds):
        is_kept, shown = labels % PARTS != fold, torch.full_like(labels, -1)
        kept, shown[is_kept] = labels[is_kept].unique(return_inverse=True)
        smaller = replace(task, known=len(kept), classes=len(kept))
        for slower in SLOWER:
            rate, checkpoint = config.lr / slower, folder.checkpoint_file(f"{fold}-{slower}-checkpoint.safetensors")
            yield Trial(rate, replace(config, backbone_lr=rate), smaller, shown, checkpoint)


def with_best_rate(config: Pretraining, scores: dict[float, float]) -> Pretraining:
    return replace(config, backbone_lr=max(scores, key=scores.__getitem__, default=config.lr / SLOWER[0]))


def held_out_precision(features: Tensor, shown: Tensor, labels: Tensor) -> float:
    """The mean average precision with which a held-out image finds its classmates, once features are whitened."""
    points = unit((features - features.mean(0)) @ whitening(within_class_differences(features, shown), BEST.shrinkage))
    points, labels = points[:MOST_IMAGES], labels[:MOST_IMAGES]  # a fair sample, since a hash orders the rows
    queries = (shown[:MOST_IMAGES] < 0).nonzero()[:MOST_QUERIES]
    cosines = (points[queries[:, 0]] @ points.T).scatter_(1, queries, -2)  # an image comes last in its own ranking
    hits = labels[cosines.argsort(dim=1, descending=True)[:, :-1]] == labels[queries]
    precision = hits.cumsum(1) / torch.arange(1, len(labels))
    return float(((precision * hits).sum(1) / hits.sum(1).clamp(min=1)).mean().nan_to_num())


def rate_scores(
    source: Source, labelled: TrainingSet, config: Pretraining, task: Task, folder: PretrainFolder
) -> dict[float, float]:
    """Each rate's `held_out_precision`, as a mean over the folds. It is 0 for a rate at which the loss overflows."""
    scores = defaultdict(list)
    for trial in trials(config, task, labelled.labels, folder):
        seed_everything(task.seed, 4)
        model = Supervised(config.from_means, trial.task, source.new_tail()).to(source.device)
        data = TrainingSet(trial.labels, labelled.views)
        try:
            train(model, data, trial.schedule, trial.checkpoint, f"Trying the rate {trial.rate:g}", PRETRAIN)
        except TrainingError:
            scores[trial.rate].append(0.0)
            continue
        features = data.averaged_features(model.encoder, AVERAGED_VIEWS).cpu()
        scores[trial.rate].append(held_out_precision(features, trial.labels, labelled.labels))
    return processes.from_first(lambda: {rate: fmean(each) for rate, each in scores.items()})
