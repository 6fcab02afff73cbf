"""From a trained method to every training image's cluster, confidence and flag."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ncdbench.clustering.calibration import calibration
from ncdbench.clustering.refine import MANY
from ncdbench.inputs.source import Source
from ncdbench.methods.base import Method
from ncdbench.pipeline.task import training_set
from ncdbench.training.data import TrainingSet
from ncdbench.training.inference import predict_rows


@dataclass(frozen=True)
class Outcome:
    """A value for each training row. A labelled one has its label as its cluster."""

    clusters: np.ndarray
    confidence: np.ndarray
    flags: np.ndarray
    sides: dict[str, np.ndarray]  # the pile's clusters by heads that do not predict
    features: Tensor | None = None  # the method's, in 16 bits, if they are to be kept
    frozen: Tensor | None = None  # the same before any training
    knots: np.ndarray | None = None  # from raw to calibrated confidence


@torch.no_grad()
def outcome_of(method: Method, source: Source, data: TrainingSet, rows: np.ndarray) -> Outcome:
    """`data` are the `rows` that the method worked on."""
    dataset, first_open = source.dataset, method.task.first_open
    clusters, confidence = dataset.labels.numpy().copy(), np.ones(len(dataset.labels), np.float32)
    pile, screens, sides = rows[data.unlabelled.numpy()], method.screens(method.config), {}
    together = method.pile_predictions()
    if not (together and screens):
        found = predict_rows(method, data.views, data.unlabelled, first_open, sides=True)
        clusters[pile], confidence[pile], sides = found.clusters, found.confidence, found.sides
    if together:
        clusters[pile], confidence[pile] = (part.cpu().numpy() for part in together)
    if dataset.is_benchmark and not screens:
        return Outcome(clusters, confidence, np.where(dataset.training.blank, "blank", "").astype(object), sides)

    features = torch.empty(len(clusters), source.width, dtype=torch.half)
    untrained = source.new_tail().to(source.device)
    frozen = torch.empty_like(features) if list(untrained.parameters()) else features
    rest = np.setdiff1d(np.arange(len(clusters)), rows)
    for some in [rows, *(rest[start : start + MANY] for start in range(0, len(rest), MANY))]:
        part = data if some is rows else training_set(source, some, centres_only=bool(source.most_trained))
        own = method.features(part)
        features[some] = own.half().cpu()
        if frozen is not features:
            is_centre = len(part.views.fixed) == 1 or not method.averages_views
            frozen[some] = (
                (source.frozen_features()[some] if is_centre else method.features(part, untrained)).half().cpu()
            )
        if (free := clusters[some] < 0).any():
            placed = method.place(own[torch.from_numpy(free).to(own.device)], first_open)
            clusters[some[free]], confidence[some[free]] = (values.cpu().numpy() for values in placed)
    outcome = Outcome(clusters, confidence, source.flags, sides, features, frozen)
    if not screens or source.weights_digest == "random":
        return outcome
    knots = calibration(frozen[rows].float(), data.labels, method.task.classes, confidence[pile])
    return outcome if knots is None else replace(outcome, confidence=np.interp(confidence, *knots), knots=knots)
