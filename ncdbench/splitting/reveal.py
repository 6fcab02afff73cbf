"""The only way to a split's hidden labels. An import rule keeps it for `ncdbench.evaluation`."""

from typing import NamedTuple

import numpy as np

from ncdbench.splitting.drawn import Truth


class HiddenLabels(NamedTuple):
    """Numbered known first, then novel."""

    unlabelled: np.ndarray
    test: np.ndarray


def reveal(truth: Truth) -> HiddenLabels:
    return HiddenLabels(truth._unlabelled, truth._test)  # noqa: SLF001
