"""Easy, medium and hard partitions of names into novel and known (the AKT paper's appendix B)."""

import math
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from ncdbench.errors import UserError
from ncdbench.splitting import embedding

LEVELS = ("hard", "medium", "easy")
MAX_PARTITIONS = 10_000
MAX_NAMES = 2_000


@dataclass(frozen=True)
class Similarity:
    clip_model: str = "ViT-B-16-quickgelu"
    clip_weights: str = "openai"
    prompt: str = "{}"
    top_k: int = 1
    positions: tuple[float, ...] = (0, 60, 100)  # of LEVELS, in percent from the most distant partition
    embeddings: Path | None = None

    def __post_init__(self) -> None:
        if "{}" not in self.prompt:
            raise UserError("--prompt needs {} where the name goes, as in 'a photo of {}'.")
        if len(self.positions) != 3 or not 0 <= self.positions[0] <= self.positions[1] <= self.positions[2] <= 100:
            raise UserError("--positions takes rising percentages for hard, medium and easy, such as 0 60 100.")


@dataclass(frozen=True)
class Ranking:
    names: list[str]
    is_novel: np.ndarray  # partition, name; the most distant partition first
    distances: np.ndarray
    chosen: dict[str, int]  # each level's rank
    settings: dict[str, Any]

    def side(self, rank: int, *, novel: bool) -> list[str]:
        return [self.names[index] for index in np.flatnonzero(self.is_novel[rank] == novel)]

    def record(self, level: str) -> dict[str, Any]:
        rank = self.chosen[level]
        return self.settings | {
            "level": level,
            "rank": rank,
            "distance": round(float(self.distances[rank]), 6),
        }


def rank_names(texts: dict[str, str], novel: int, how: Similarity, *, seed: int, download: bool) -> Ranking:
    """Ranks the partitions with `novel` novel names. `texts` is what CLIP reads for each name."""
    names = sorted(texts)
    if len(names) > MAX_NAMES:
        raise UserError(f"Ranking by similarity takes up to {MAX_NAMES} classes, and there are {len(names)}.")
    if not 1 <= how.top_k <= len(names) - novel:
        raise UserError(f"--top-k must be between 1 and {len(names) - novel}, the number of known names.")
    if how.embeddings:
        vectors, settings = embedding.from_file(Path(how.embeddings), names)
    else:
        prompts = [how.prompt.replace("{}", texts[name]) for name in names]
        vectors, settings = embedding.from_clip(prompts, how.clip_model, how.clip_weights, download)
        settings["prompt"] = how.prompt

    is_novel = _partitions(len(names), novel, seed)
    distances = _distances(vectors, is_novel, how.top_k)
    # Rounding makes ties exact, and a stable sort then breaks them by name.
    order = np.argsort(-distances.round(9), kind="stable")
    ranks = [math.floor(percent * (len(order) - 1) / 100 + 0.5) for percent in how.positions]
    settings |= {
        "top_k": how.top_k,
        "positions": [float(percent) for percent in how.positions],
        "partitions": len(order),
        "sampled": len(order) < math.comb(len(names), novel),
    }
    return Ranking(names, is_novel[order], distances[order], dict(zip(LEVELS, ranks, strict=True)), settings)


def _partitions(size: int, novel: int, seed: int) -> np.ndarray:
    """All partitions, or a seeded sample without repeats, in the order of their novel names."""
    if math.comb(size, novel) <= MAX_PARTITIONS:
        is_novel = np.zeros((math.comb(size, novel), size), bool)
        np.put_along_axis(is_novel, np.array(list(combinations(range(size), novel))), True, axis=1)
        return is_novel
    random = np.random.RandomState(seed)
    drawn: set[bytes] = set()
    while len(drawn) < MAX_PARTITIONS:
        drawn.add((random.permutation(size) < novel).tobytes())
    return np.array([np.frombuffer(row, bool) for row in sorted(drawn, reverse=True)])


def _distances(vectors: np.ndarray, is_novel: np.ndarray, top_k: int) -> np.ndarray:
    """Equation 12: the mean cosine distance from a novel name to its `top_k` nearest known names."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    apart = 1 - unit @ unit.T
    nearest = (np.partition(apart[novel][:, ~novel], top_k - 1, axis=1)[:, :top_k] for novel in is_novel)
    return np.array([block.mean() for block in nearest])
