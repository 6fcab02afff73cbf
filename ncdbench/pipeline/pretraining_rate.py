"""Choosing how far pretraining may move the backbone, by rehearsing the run on its labelled images."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ncdbench.clustering.matching import cluster_accuracy
from ncdbench.clustering.refine import Steps, refine
from ncdbench.config.resolve import PRETRAIN, Pretraining
from ncdbench.console import note
from ncdbench.errors import TrainingError
from ncdbench.inputs.source import Source
from ncdbench.methods.pretraining import Supervised
from ncdbench.models.views import AVERAGED_VIEWS
from ncdbench.records.folder import PretrainFolder
from ncdbench.training import processes
from ncdbench.training.data import Task, TrainingSet
from ncdbench.training.loop import seed_everything, train

SLOWER = 100, 10, 1  # times than the head does the backbone learn; the gentlest is first, and wins a tie
FOLDS, MOST_PARTS = 2, 4  # each fold holds out another of these parts of the classes
HIDDEN_EVERY = 5  # in GCD, such images of each other class join the pile too
MOST_IMAGES = 10_000  # that are sorted


class Trial(NamedTuple):
    rate: float
    schedule: Pretraining
    task: Task
    labels: Tensor  # -1 for the images that play the pile
    checkpoint: Path


def trials(config: Pretraining, task: Task, labels: Tensor, folder: PretrainFolder) -> Iterator[Trial]:
    """`labels` are those of the labelled images. There is no trial without epochs, or classes to spare."""
    places = torch.empty_like(labels)  # of each image within its class
    places[labels.argsort(stable=True)] = torch.cat([torch.arange(size) for size in labels.bincount().tolist()])
    parts = min(MOST_PARTS, task.known // 2)  # a pile of one class would be sorted rightly at any rate
    for fold in range(FOLDS if parts >= FOLDS and config.epochs else 0):
        is_kept, shown = labels % parts != fold, torch.full_like(labels, -1)
        if task.setting == "gcd":
            is_kept &= places % HIDDEN_EVERY != fold + 1
        kept, shown[is_kept] = labels[is_kept].unique(return_inverse=True)
        smaller = replace(task, known=len(kept))
        for slower in SLOWER:
            rate, checkpoint = config.lr / slower, folder.checkpoint_file(f"{fold}-{slower}-checkpoint.safetensors")
            yield Trial(rate, replace(config, backbone_lr=rate), smaller, shown, checkpoint)


def most_passes(config: Pretraining) -> int:
    """Over the images, with the trials."""
    return config.epochs * (1 + FOLDS * len(SLOWER) * (config.backbone_lr == "auto"))


def with_best_rate(config: Pretraining, scores: dict[float, float]) -> Pretraining:
    return replace(config, backbone_lr=max(scores, key=scores.__getitem__, default=config.lr / SLOWER[0]))


def trial_accuracy(features: Tensor, trial: Trial, labels: Tensor) -> float:
    """How well `refine` sorts the trial's pile. A ranking of neighbours would miss what the known classes gain."""
    rows = slice(MOST_IMAGES)  # a fair sample, since a hash orders the rows
    shown, truth = trial.labels[rows].clone(), labels[rows]
    known, shown[shown >= 0] = shown[shown >= 0].unique(return_inverse=True)
    first_open = replace(trial.task, known=len(known)).first_open
    found = refine(features[rows], shown, len(truth.unique()), Steps(centres_from="ward"), first_open=first_open)
    return cluster_accuracy(truth[shown < 0].numpy(), found.clusters[shown < 0].numpy())


def new_supervised(source: Source, config: Pretraining, task: Task) -> Supervised:
    seed_everything(task.seed, 4)
    return Supervised(config.from_means, task, source.new_tail()).to(source.device)


def _tried(trial: Trial, source: Source, labelled: TrainingSet) -> float:
    """Its accuracy, or 0 if the numbers overflow."""
    model = new_supervised(source, trial.schedule, trial.task)
    data = TrainingSet(trial.labels, labelled.views)
    try:
        train(model, data, trial.schedule, trial.checkpoint, f"Trying the rate {trial.rate:g}", PRETRAIN)
    except TrainingError:
        return 0.0
    features = data.averaged_features(model.encoder, AVERAGED_VIEWS).cpu()
    return trial_accuracy(features, trial, labelled.labels) if features.isfinite().all() else 0.0


def rate_scores(
    source: Source, labelled: TrainingSet, config: Pretraining, task: Task, folder: PretrainFolder
) -> dict[float, float]:
    """Each rate's accuracy, as a mean over the folds. All processes get the same figures."""
    scores = defaultdict(list)
    for trial in trials(config, task, labelled.labels, folder):
        scores[trial.rate].append(_tried(trial, source, labelled))
    return processes.from_first(lambda: {rate: fmean(each) for rate, each in scores.items()})


def choice_of(config: Pretraining, scores: dict[float, float]) -> dict[str, Any]:
    """Says which rate `config` was given and why, and returns that for the record."""
    tried = ", ".join(f"{score:.1%} at {rate:g}" for rate, score in scores.items())
    reason = f"Held-out labelled images were sorted with an accuracy of {tried}" if scores else "No rate was tried"
    note(f"{reason}, so the backbone's rate of pretraining is {config.backbone_lr:g}.")
    return {"chosen_rate": config.backbone_lr, "rate_scores": {f"{rate:g}": scores[rate] for rate in scores}}
