"""The eight data sets as frozen features with their true classes, for the benchmarks that work on matrices."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ncdbench.clustering.matching import cluster_accuracy
from ncdbench.config.options import RunOptions
from ncdbench.config.request import resolve_request
from ncdbench.evaluation.scoring import all_labels
from ncdbench.pipeline.load import load
from ncdbench.pipeline.task import training_set
from ncdbench.records.folder import write_arrays

DOMAINS = ("plankton", "plants", "grocery", "omniglot", "caltech101", "birds100", "cifar100-mini", "cars196")
KEPT = Path("runs/domains")


@dataclass(frozen=True)
class Domain:
    name: str
    centre: Tensor  # unit features after one pass
    averaged: Tensor  # over five views
    truth: Tensor

    @property
    def classes(self) -> int:
        return int(self.truth.max()) + 1

    def labels(self, each: float, seed: int) -> Tensor:
        """Half of the classes get `each` labels, or that share of their images if it is below 1."""
        generator, labels = torch.Generator().manual_seed(seed), torch.full_like(self.truth, -1)
        for label, known in enumerate(torch.randperm(self.classes, generator=generator)[: self.classes // 2]):
            rows = (self.truth == known).nonzero()[:, 0]
            count = int(each) if each >= 1 else max(1, int(each * len(rows)))
            labels[rows[torch.randperm(len(rows), generator=generator)[:count]]] = label
        return labels

    def accuracy(self, clusters: Tensor, among: Tensor) -> float:
        return 100 * cluster_accuracy(self.truth[among].numpy(), clusters[among].numpy())


def domains() -> Iterator[Domain]:
    """Those on the command line, or all."""
    for name in sys.argv[1:] or DOMAINS:
        if not (path := KEPT / f"{name}.npz").exists():
            source = load(name, resolve_request(RunOptions(preset="quick", set={"precision": "fp32"}))).source
            averaged = training_set(source).averaged_features(source.new_tail().to(source.device), 5).cpu()
            names = all_labels(source.dataset.split)[source.dataset.training.rows]
            truth = np.unique(names, return_inverse=True)[1]
            write_arrays(
                path, {"centre": source.frozen_features().numpy(), "averaged": averaged.numpy(), "truth": truth}
            )
        with np.load(path) as kept:
            yield Domain(name, *(torch.from_numpy(kept[key]) for key in ("centre", "averaged", "truth")))


def print_means(rows: list[dict]) -> None:
    """Over each data set's seeds, then over the sets."""
    table = pd.DataFrame(rows).groupby("data", sort=False).mean()
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(1).to_string())
