"""Images as two towers see them: the backbone, whose tail trains, and a frozen image-text tower."""

import copy
from functools import cached_property

import numpy as np
from torch import Tensor, nn

from ncdbench.clustering.joining import Joining, fit_joining
from ncdbench.inputs.dataset import Dataset
from ncdbench.inputs.images import ImageSource, SinglePass
from ncdbench.inputs.viewing import Viewer, tower_viewer
from ncdbench.models.paired import JoinedTail, PairedViews
from ncdbench.models.towers import Tower
from ncdbench.models.views import Views


class TwoTowers(ImageSource):
    """`frozen_features` stay the backbone's alone, so that flags and the first answer need no second pass."""

    def __init__(self, dataset: Dataset, viewer: Viewer, count: int | str, tower: Tower) -> None:
        super().__init__(dataset, viewer, count)
        self.tower, self.second = tower, tower_viewer(tower, viewer.device, viewer.precision)

    @property
    def width(self) -> int:
        return super().width + self.second.width

    def joint_features(self) -> Tensor:
        """Each training row's unit feature in the space that the tower shares with texts, on the host."""
        return self._joint

    @cached_property
    def _joint(self) -> Tensor:
        return self.second.unit_features(self.dataset.training.pictures)

    @cached_property
    def joining(self) -> Joining:
        rows = self.rows_to_fit()
        return fit_joining(self.frozen_features()[rows], self._joint[rows], self.dataset.labels[rows])

    def new_tail(self) -> nn.Module:
        return JoinedTail(super().new_tail(), self.input_shape, copy.deepcopy(self.joining))

    def share_to_compute(self) -> float:
        assert self.second.store
        missing = self.second.store.missing(self.dataset.training.pictures.fingerprints, 0)
        return max(super().share_to_compute(), float(missing.mean()))

    def views(self, rows: np.ndarray | None = None) -> Views:
        return PairedViews(super().views(rows), self._joint[self._or_all(rows)])

    def centre_views(self, rows: np.ndarray | None = None) -> Views:
        return PairedViews(super().centre_views(rows), self._joint[self._or_all(rows)])

    def test_views(self) -> Views:
        return PairedViews(super().test_views(), self.second.unit_features(self.dataset.test.pictures))


class TwoTowersSinglePass(TwoTowers, SinglePass):
    """`--views 0` with a tower."""
