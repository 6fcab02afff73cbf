"""Where each group lies, and its photos from typical to doubtful. After a change only its groups are worked out."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ncdbench.curation.photos import Embedding
from ncdbench.curation.state import JUNKED, State
from ncdbench.curation.vectors import group_sums, unit


@dataclass(frozen=True)
class Layout:
    points: np.ndarray  # centred, and of unit length
    state: State
    centres: dict[int, np.ndarray] = field(default_factory=dict)  # by group, as are the members
    members: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, embedding: Embedding, state: State) -> Self:
        covers, features = embedding.covers, embedding.features
        points = unit(features - features.sum(0) / max(1, int(covers.sum()))) * covers[:, None]
        return cls(points, State.empty(state.pictures)).following(state)

    def following(self, state: State) -> Self:
        if state is self.state:
            return self
        groups, before, changed = state.groups, self.state.groups, np.zeros(len(state.names), bool)
        changed[before[before != groups]] = changed[groups[before != groups]] = True
        centres = {group: centre for group, centre in self.centres.items() if not changed[group]}
        members = {group: photos for group, photos in self.members.items() if not changed[group]}
        photos = np.flatnonzero(changed[groups])
        photos = photos[np.argsort(groups[photos], kind="stable")]
        sums = unit(group_sums(self.points, np.where(changed[groups], groups, -1), len(state.names)))
        for part in np.split(photos, np.flatnonzero(np.diff(groups[photos])) + 1) if len(photos) else []:
            group = int(groups[part[0]])
            centres[group], members[group] = sums[group], part[np.argsort(-self.cosines(part, sums[group]))]
        return type(self)(self.points, state, centres, members)

    def cosines(self, photos: np.ndarray, centres: np.ndarray) -> np.ndarray:
        if len(photos) > len(self.points) / 4:  # copying so many rows takes longer than multiplying all
            return (self.points @ centres.T)[photos]
        return self.points[photos] @ centres.T

    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The groups but junk, and their centres."""
        groups = [group for group in sorted(self.centres) if group > JUNKED]
        centres = np.array([self.centres[group] for group in groups], np.float32)
        return np.array(groups, int), centres.reshape(len(groups), self.points.shape[1])
