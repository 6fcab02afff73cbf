"""The papers' figures for one run."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE

from ncdbench.reporting.inspected import InspectedRun
from ncdbench.reporting.labels import one_line
from ncdbench.reporting.pictures import Pictures

# No more groups than there are colours to tell apart, and few enough points to take seconds.
TSNE_GROUPS, TSNE_POINTS = 20, 800
NOVEL, KNOWN = "#c2571a", "#2a6fb0"


def draw_run(seen: InspectedRun) -> Pictures:
    pictures = Pictures()
    groups, names, one, many = (
        (seen.clusters, seen.cluster_names, "cluster", "clusters")
        if seen.truth is None
        else (seen.truth, seen.class_names, "true class", "classes")
    )
    sample = tsne_sample(groups)
    if len(sample) > 3:
        caption = (
            f"{len(sample):,} of {len(groups):,} unlabelled images, from {len(np.unique(groups[sample]))} of "
            f"{len(np.unique(groups)):,} {many}, coloured by {one}. Any choice among them is random."
        )
        spaces = {name: features[sample] for name, features in seen.spaces.items()}
        pictures.draw("t-SNE", caption, partial(_tsne, spaces, groups[sample], names))
    if seen.confusion is not None:
        caption = "Images by true class and cluster. Matched pairs lie on the diagonal."
        pictures.draw(
            "Confusion matrix",
            caption,
            partial(_heat_map, seen.confusion, "clusters, in matched order", "true classes"),
        )
    pictures.draw("Cluster sizes", "Unlabelled images in each cluster, from the largest down.", partial(_sizes, seen))
    for title, matrix in seen.matrices.items():
        pictures.draw(title, "", partial(_heat_map, np.atleast_2d(matrix), "", ""))
    if not seen.history.empty:
        pictures.draw("Training curves", "The loss, its terms and the learning rate.", partial(_curves, seen.history))
    return pictures


def tsne_sample(groups: np.ndarray) -> np.ndarray:
    """Images of a few groups. A sample of all would leave a point or two for each of 1,000 clusters."""
    random = np.random.default_rng(0)
    members = np.flatnonzero(np.isin(groups, random.permutation(np.unique(groups))[:TSNE_GROUPS]))
    return np.sort(random.permutation(members)[:TSNE_POINTS])


def _tsne(spaces: dict[str, np.ndarray], groups: np.ndarray, names: Sequence[str], figure: Figure) -> None:
    figure.set_size_inches(2.2 + 3.8 * len(spaces), 4)
    colours = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
    present = np.unique(groups)
    tsne = TSNE(perplexity=min(30, (len(groups) - 1) / 3), init="random", random_state=0)
    panels = figure.subplots(1, len(spaces), squeeze=False)[0]
    for axes, (name, features) in zip(panels, spaces.items(), strict=True):
        points = tsne.fit_transform(features.astype(np.float32))
        dots = [
            axes.scatter(*points[groups == group].T, s=9, color=colour, linewidths=0)
            for group, colour in zip(present, colours, strict=False)
        ]
        axes.set_title(f"{name} features")
        axes.set_axis_off()
    labels = [one_line(names[group]) for group in present]
    labels = [label if len(label) <= 30 else f"{label[:29]}…" for label in labels]
    figure.legend(dots, labels, loc="outside right center", fontsize=7, markerscale=1.8)


def _heat_map(matrix: np.ndarray, across: str, down: str, figure: Figure) -> None:
    figure.set_size_inches(6, 4 if len(matrix) > 1 else 1.5)
    axes = figure.subplots()
    top = np.nanmax(np.abs(matrix.astype(float))) or 1
    signed = bool((matrix < 0).any())
    image = axes.imshow(matrix, "RdBu_r" if signed else "Blues", aspect="auto", vmin=-top * signed, vmax=top)
    figure.colorbar(image, ticks=MaxNLocator(6, integer=matrix.dtype.kind in "iub"))
    axes.set(xlabel=across, ylabel=down)
    axes.spines[:].set_visible(True)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _sizes(seen: InspectedRun, figure: Figure) -> None:
    figure.set_size_inches(6, 4)
    known = len(seen.known_classes)
    sizes = np.bincount(seen.clusters, minlength=len(seen.cluster_names))
    kinds = {"novel": (sizes[known:], NOVEL), "known": (sizes[:known], KNOWN)}
    kinds = {kind: value for kind, value in kinds.items() if value[0].any()}
    true_sizes = [] if seen.truth is None else list(zip(*np.unique(seen.truth, return_counts=True), strict=True))
    known_names = set(seen.known_classes)
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for axes, (kind, (counts, colour)) in zip(panels, kinds.items(), strict=True):
        axes.stairs(np.sort(counts)[::-1], fill=True, color=colour, label="clusters")
        true = [size for i, size in true_sizes if (seen.class_names[i] in known_names) == (kind == "known")]
        if true:
            axes.stairs(sorted(true, reverse=True), baseline=None, color="black", label="true classes")
            axes.legend(loc="upper right")
        axes.set_xlabel(f"{kind} clusters, by size")
        axes.margins(y=0.15)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(6, integer=True))
    panels[0].set_ylabel("images")


def _curves(history: pd.DataFrame, figure: Figure) -> None:
    # A panel for each term, since their scales differ widely.
    terms = sorted((name for name in history if name != "epoch"), key=lambda name: (name == "lr", name != "loss"))
    across = min(len(terms), 3)
    down = -(-len(terms) // across)
    figure.set_size_inches(6, max(2 * down, 2.6))
    for index, term in enumerate(terms):
        axes = figure.add_subplot(down, across, index + 1)
        axes.plot(history["epoch"], history[term], color=KNOWN, marker="." if len(history) < 20 else None)
        axes.set(title="learning rate" if term == "lr" else term, xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
