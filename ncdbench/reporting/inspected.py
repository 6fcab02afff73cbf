"""What `ncdbench inspect` knows about one run. Plain data, so drawing it needs no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from PIL import Image

from ncdbench.records.stages import Result


@dataclass(frozen=True, kw_only=True)
class InspectedRun:
    """A finished run, seen through its n unlabelled training images. Every per-image field has one order."""

    result: Result
    known_classes: Sequence[str]
    cluster_names: Sequence[str]  # by cluster id; ids below len(known_classes) are the known classes
    names: Sequence[str]  # n image names
    clusters: np.ndarray  # n cluster ids
    confidence: np.ndarray  # n values in 0..1
    thumbnail: Callable[[int], Image.Image]  # image i at any size from about 96 px; called from threads
    spaces: dict[str, np.ndarray]  # n x d unit features: "final" always, drawn in this order
    known_centres: np.ndarray  # known classes x d, in the final space
    truth: np.ndarray | None = None  # n indices into class_names
    correct: np.ndarray | None = None  # n booleans, under the matching that the scores use
    class_names: Sequence[str] = ()
    confusion: np.ndarray | None = None  # counts, class x cluster, ordered so that matches lie on the diagonal
    matrices: dict[str, np.ndarray] = field(default_factory=dict)  # by title; each is drawn as a heat map
    history: pd.DataFrame = field(default_factory=pd.DataFrame)  # epoch, lr, loss and each loss term
