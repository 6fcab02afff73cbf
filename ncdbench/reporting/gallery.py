"""What the page shows of each cluster."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ncdbench.console import progress
from ncdbench.reporting.inspected import InspectedRun
from ncdbench.reporting.pictures import data_address

THUMBNAIL_SIDE = 96
MOST_A_CLUSTER, FEWEST_A_CLUSTER = 12, 3
MOST_A_PAGE = 6000  # keeps the page of 1,000 clusters under 30 MB
NEAREST = 3


@dataclass(frozen=True)
class Card:
    name: str
    novel: bool
    size: int
    confidence: float
    typical: list[int]  # nearest to the cluster's centre first
    doubtful: list[int]  # least confident first
    nearest_known: list[tuple[str, float]]  # with the cosine between the centres
    true_classes: list[tuple[str, float]]  # the commonest, with their shares; empty without truth


def cards(seen: InspectedRun) -> list[Card]:
    """A card for each cluster that holds an image: novel clusters first, each kind from the largest down."""
    order = np.argsort(seen.clusters, kind="stable")
    ids, starts = np.unique(seen.clusters[order], return_index=True)
    shown = int(np.clip(MOST_A_PAGE // max(len(ids), 1), FEWEST_A_CLUSTER, MOST_A_CLUSTER))
    known_centres = _unit(seen.known_centres)
    made = [
        _card(seen, int(cluster), members, shown, known_centres)
        for cluster, members in zip(ids, np.split(order, starts)[1:], strict=True)
    ]
    return sorted(made, key=lambda card: (not card.novel, -card.size))


def _card(seen: InspectedRun, cluster: int, members: np.ndarray, shown: int, known_centres: np.ndarray) -> Card:
    features = seen.spaces["final"][members].astype(np.float32)
    centre = _unit(features.mean(0))
    by_doubt = np.argsort(seen.confidence[members], kind="stable")
    doubtful, others = np.split(by_doubt, [min(shown, len(members)) // 3])
    typical = others[np.argsort(-(features @ centre)[others], kind="stable")][: shown - len(doubtful)]

    cosines = known_centres @ centre
    # A known cluster is near its own class, which says nothing.
    nearest = [known for known in np.argsort(-cosines)[: NEAREST + 1] if known != cluster][:NEAREST]
    true_classes = []
    if seen.truth is not None:
        classes, counts = np.unique(seen.truth[members], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:NEAREST]
        true_classes = [(seen.class_names[classes[i]], float(counts[i] / len(members))) for i in commonest]
    return Card(
        name=seen.cluster_names[cluster],
        novel=cluster >= len(seen.known_classes),
        size=len(members),
        confidence=float(seen.confidence[members].mean()),
        typical=members[typical].tolist(),
        doubtful=members[doubtful].tolist(),
        nearest_known=[(seen.known_classes[known], float(cosines[known])) for known in nearest],
        true_classes=true_classes,
    )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def thumbnails(seen: InspectedRun, shown: list[Card]) -> dict[int, str]:
    """The images on these cards, as addresses that hold the picture itself."""

    def encode(index: int) -> str:
        image = seen.thumbnail(index).convert("RGB")
        image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        content = io.BytesIO()
        image.save(content, "JPEG", quality=75, optimize=True)
        return data_address(content.getvalue(), "jpeg")

    indices = [index for card in shown for index in card.typical + card.doubtful]
    addresses = {}
    # Few threads, because each may hold a whole decoded photograph.
    with progress("Thumbnails", len(indices)) as advance, ThreadPoolExecutor(4) as pool:
        for index, address in zip(indices, pool.map(encode, indices), strict=True):
            addresses[index] = address
            advance(1)
    return addresses
