"""k-means on the unlabelled images: on pretrained features in NCD, on the backbone's own in GCD."""

from dataclasses import dataclass

import torch

from ncdbench.clustering.kmeans import cluster_means, kmeans, known_first, nearest
from ncdbench.methods.centres import NearestCentre
from ncdbench.training.data import TrainingSet
from ncdbench.training.schedule import Size


class KMeans(NearestCentre["KMeans.Config"]):
    @dataclass(frozen=True)
    class Config:
        starts: Size = 10

    published_setting = None
    needs_labels = needs_novel = False

    @classmethod
    def pretrains(cls, config: Config, setting: str) -> bool:
        return setting == "ncd"

    def finish(self, data: TrainingSet) -> None:
        task = self.task
        features, labels = data.unit_features(self.encoder)
        shown = labels >= 0
        found = kmeans(
            features[~shown], task.classes - task.first_open, starts=self.config.starts, seed=task.seed
        ).centres
        if task.setting == "ncd":
            self.centres = torch.cat([cluster_means(features[shown], labels[shown], task.known), found])
        elif not task.known:
            self.centres = found
        else:  # the labels only name the clusters
            self.centres = found[known_first(nearest(features[shown], found)[1], labels[shown], task.classes)]
