"""What the review page shows: every photo under its present name, in order from typical to doubtful."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ncdbench.clustering.kmeans import BLOCK, cluster_means
from ncdbench.curation.lasting import UNNAMED
from ncdbench.data.labels_file import JUNK
from ncdbench.losses.basics import unit

SHOWN_BESIDE = 24
MOST_PAIRS = 30


@dataclass(frozen=True)
class Board:
    """A photo is its place in these arrays. A new board is made after each change."""

    points: Tensor  # of unit length, in the space that was clustered
    names: np.ndarray
    labelled: np.ndarray  # the name stands in the labels file or the folder, so that clustering keeps it
    checked: np.ndarray

    @cached_property
    def _coded(self) -> tuple[np.ndarray, list[str]]:
        codes, groups = pd.factorize(self.names, sort=True)
        return codes, list(groups)

    @property
    def groups(self) -> list[str]:
        return self._coded[1]

    @cached_property
    def centres(self) -> Tensor:
        return unit(cluster_means(self.points, torch.from_numpy(self._coded[0]), len(self.groups)))

    @cached_property
    def members(self) -> dict[str, np.ndarray]:
        codes = self._coded[0]
        blocks = zip(self.points.split(BLOCK), torch.from_numpy(codes).split(BLOCK), strict=True)
        typical = torch.cat([(points * self.centres[own]).sum(1) for points, own in blocks]).numpy()
        parts = np.split(np.lexsort([-typical, codes]), np.bincount(codes).cumsum()[:-1])
        return dict(zip(self.groups, parts, strict=True))

    def overview(self) -> dict[str, Any]:
        groups: list[dict[str, Any]] = [
            {
                "name": name,
                "size": len(photos),
                "checked": int(self.checked[photos].sum()),
                "named": not UNNAMED.fullmatch(name),
                "cover": int(photos[0]),
            }
            for name, photos in self.members.items()
        ]
        return {
            "total": len(self.names),
            "named": sum(group["size"] for group in groups if group["named"]),
            "checked": int(self.checked.sum()),
            "groups": sorted(
                (group for group in groups if group["name"] != JUNK),
                key=lambda group: (group["named"], group["name"].casefold() if group["named"] else -group["size"]),
            ),
        }

    def nearest_known(self, name: str) -> dict[str, Any] | None:
        """The labelled photos of the class that is most like this group."""
        for place in (self.centres @ self.centres[self.groups.index(name)]).argsort(descending=True).tolist():
            other = self.groups[place]
            photos = self.members[other][self.labelled[self.members[other]]]
            if other not in (name, JUNK) and len(photos) and not UNNAMED.fullmatch(other):
                checked_first = photos[np.argsort(~self.checked[photos], kind="stable")]
                return {"name": other, "photos": checked_first[:SHOWN_BESIDE].tolist()}
        return None

    def pairs(self) -> list[dict[str, Any]]:
        """Groups that may be one, most alike first. Two that the user has named are taken to differ."""
        unnamed = torch.tensor([bool(UNNAMED.fullmatch(name)) for name in self.groups])
        real = torch.tensor([name != JUNK for name in self.groups])
        open_question = ((unnamed[:, None] | unnamed) & real[:, None] & real).triu(1)
        places = open_question.nonzero()
        best = (self.centres @ self.centres.T)[open_question].argsort(descending=True)[:MOST_PAIRS]
        pairs = []
        for pair in places[best].tolist():
            # The second is the one to keep: it has a name, or is the larger.
            first, second = sorted(pair, key=lambda place: (not unnamed[place], len(self.members[self.groups[place]])))
            names = self.groups[first], self.groups[second]
            pairs.append({"names": names, "photos": [self.members[name][:8].tolist() for name in names]})
        return pairs
