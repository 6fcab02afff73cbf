"""A split applied to a data set: which pictures are labelled, unlabelled and for testing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ncdbench.data.images import Images


@dataclass(frozen=True)
class Truth:
    """The hidden classes, numbered known first, then novel. Only `ncdbench.evaluation` reads them."""

    unlabelled: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class DrawnSplit:
    definition: dict[str, Any]  # the split file's content
    images: Images
    labelled: np.ndarray  # rows of `images`, like `unlabelled` and `test`
    labels: np.ndarray  # for each labelled row, its position in `definition["known_classes"]`
    unlabelled: np.ndarray
    test: np.ndarray
    truth: Truth | None  # None for a user's own pile
    unchecked: frozenset[int] = frozenset()  # rows that got their label with a cluster, unseen
