"""Semi-supervised k-means on the backbone's features (Vaze et al. 2022)."""

from dataclasses import dataclass
from typing import Any

from ncdbench.methods.base import Context
from ncdbench.methods.centres import NearestCentre
from ncdbench.methods.one_head import Started, first_clustering
from ncdbench.training.data import TrainingSet
from ncdbench.training.schedule import Size


class SemiKMeans(NearestCentre["SemiKMeans.Config"]):
    @dataclass(frozen=True)
    class Config(Started):
        starts: Size = 100

    needs_novel = False

    @classmethod
    def defaults(cls, context: Context) -> dict[str, Any]:
        return {"starts": 10, "greedy_start": True} if context.quick else {}

    def finish(self, data: TrainingSet) -> None:
        features, labels = data.unit_features(self.encoder)
        self.centres = first_clustering(
            features, labels, self.task, self.config.starts, self.config.greedy_start
        ).centres
