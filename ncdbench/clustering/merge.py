"""The `merge` estimator: cut a Ward tree where the known classes own as many clusters as there are of them.

The tree is built without labels, so it treats known and novel classes alike: where it splits or joins the
known ones to the right number, it does so for the novel ones too. A cluster counts as known by the share of its
images that belong to known classes, so joining a known class with a novel one is noticed.
"""

import math

import numpy as np
import torch
from torch import Tensor

from ncdbench.clustering.estimation import Estimate, Problem
from ncdbench.clustering.kmeans import cluster_means, nearest
from ncdbench.clustering.neighbours import nearest_neighbours, smoothed
from ncdbench.clustering.ward import Tree, ward
from ncdbench.clustering.whitening import label_free_space
from ncdbench.console import progress

ROUNDS = 4  # the first only shows the class sizes; the estimate averages the others
MOST_POINTS = 25_000


def merge(problem: Problem) -> Estimate:
    generator = torch.Generator().manual_seed(problem.seed)
    order = torch.randperm(len(problem.labels), generator=generator)
    rows = order[:MOST_POINTS]
    if problem.labels[rows].max() < 0:  # a few labels in a large pile, and the draw missed them all
        rows[0] = order[problem.labels[order] >= 0][0]
    labels, points = problem.labels[rows], label_free_space(problem.averaged[rows])
    counts = np.arange(problem.min_k, problem.max_k + 1)
    kept = torch.ones_like(labels, dtype=torch.bool)
    curves: list[np.ndarray] = []
    with progress("Merging clusters", ROUNDS) as advance:
        for _ in range(ROUNDS):
            some, shown = points[kept], labels[kept]
            present = len(shown[shown >= 0].unique())
            if curves and (not present or shown.min() >= 0):  # too few images were left to thin further
                break
            share = 1.0 if problem.setting == "ncd" else labelled_share(some, shown)
            tree = ward(smoothed(some, some, 12, 0.1))
            # Known classes that the draw left without a label are added back to the count.
            cuts = (counts - problem.known + present).clip(1, len(some))
            curves.append(known_clusters(tree, shown)[cuts] / share + problem.known - present)
            clusters = tree.cut(int(cuts[np.abs(curves[-1] - problem.known).argmin()]))
            centres = cluster_means(some, clusters, int(clusters.max()) + 1)
            everywhere = nearest(points, centres)[1].masked_scatter(kept, clusters)
            kept = torch.rand(len(labels), generator=generator) < _keep_rates(everywhere, labels, problem)
            advance(1)

    def count_at(curve: np.ndarray, owned: float) -> int:
        """Counting the cuts below the target is steadier than finding one crossing of a jagged curve."""
        return int(counts[min(len(counts) - 1, round(((curve < owned - 0.5).sum() + (curve < owned + 0.5).sum()) / 2))])

    mean = np.mean(curves[1:] or curves, axis=0)
    doubt = math.sqrt(problem.known) / 2
    each = [count_at(curve, problem.known) for curve in curves]
    return Estimate(
        count_at(mean, problem.known),
        dict(zip(counts.tolist(), mean.tolist(), strict=True)),
        f"clusters owned by the {problem.known} known classes",
        low=min(count_at(mean, problem.known - doubt), *each),
        high=max(count_at(mean, problem.known + doubt), *each),
    )


def labelled_share(points: Tensor, labels: Tensor) -> float:
    """The share of the known classes' images that carry a label, which a user rarely knows.

    A labelled image's neighbour shows the same label when it is a classmate and labelled. How often it is no
    classmate follows from how often it shows another label. That correction is rough, so an image weighs by how
    well its farther neighbours agree with it.
    """
    shown = labels >= 0
    overall, own = float(shown.float().mean()), labels[shown, None]
    around = labels[nearest_neighbours(points[shown], points, 20)[1]]
    near, far = around[:, 1:4], around[:, 4:]
    weights = 1e-3 + (far == own).sum(1) / (far >= 0).sum(1).clamp(min=1)
    same, labelled = (float(weights @ hits.float().mean(1) / weights.sum()) for hits in (near == own, near >= 0))
    classmates = 1 - (labelled - same) / overall
    if not (classmates > 0 and same > 0):  # no evidence: half-way, as a ratio, between the two extremes
        return math.sqrt(overall)
    # That is the share among an image's classmates. The image itself is labelled too.
    for_each_class = len(own) / len(own.unique())
    return min(1.0, max(overall, for_each_class / (1 + (for_each_class - 1) * classmates / same)))


def known_clusters(tree: Tree, labels: Tensor) -> np.ndarray:
    """For each number of clusters, the sum over them of their share of labelled images."""
    shown, sizes = (labels >= 0).double().tolist(), [1] * len(labels)
    totals = [sum(shown)]
    for kept, absorbed in zip(tree.kept.tolist(), tree.absorbed.tolist(), strict=True):
        before = shown[kept] / sizes[kept] + shown[absorbed] / sizes[absorbed]
        shown[kept] += shown[absorbed]
        sizes[kept] += sizes[absorbed]
        totals.append(totals[-1] - before + shown[kept] / sizes[kept])
    return np.array([0.0, *reversed(totals)])


def _keep_rates(clusters: Tensor, labels: Tensor, problem: Problem) -> Tensor:
    """For each image, the chance to stay so that known classes and novel clusters get the same spread of sizes.

    Ward's cost grows with size, so a cut that suits large known classes would join rare novel ones.
    """
    shown, count = labels >= 0, int(clusters.max()) + 1
    sizes, with_label = clusters.bincount().float(), clusters[shown].bincount(minlength=count)
    known = torch.zeros(count, dtype=torch.bool)
    known[(with_label / sizes).topk(min(problem.known, count - 1)).indices] = True
    novel_sizes = (sizes - with_label)[~known].clamp(min=1)
    if problem.setting == "ncd":  # the labels give the known classes exactly
        clusters = torch.where(shown, count + labels, clusters)
        sizes = clusters.bincount().float()
        known = (torch.arange(len(sizes)) >= count) & (sizes > 0)
    if not known.any():
        return torch.ones(len(labels))
    known_sizes = sizes[known]
    wanted = novel_sizes.quantile((known_sizes.argsort(stable=True).argsort() + 0.5) / len(known_sizes))
    wanted = known_sizes.minimum(wanted * (known_sizes.mean() / novel_sizes.mean()).clamp(max=1))
    novel_rate = float(wanted.mean() / novel_sizes.mean())
    return torch.full_like(sizes, novel_rate).masked_scatter(known, wanted / known_sizes)[clusters]
