"""How many planted faults the flags find, how many good photos they accuse, and how true the confidence is.

python -m benchmarks.flags [DATA...]    folders of class folders under the data root
"""

import io
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor

from benchmarks.domains import Domain, domains, print_means
from benchmarks.speed import image_source
from ncdbench.clustering.calibration import calibration
from ncdbench.clustering.familiarity import unfamiliar
from ncdbench.clustering.matching import matched_correctly
from ncdbench.clustering.refine import refine
from ncdbench.clustering.screening import doubtful_labels, screen
from ncdbench.config.options import RunOptions
from ncdbench.losses.basics import unit

PLANTED = 24


def saved(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


EDITS: list[Callable[[Image.Image], Image.Image]] = [
    lambda image: saved(image, 60),
    lambda image: saved(image.resize((round(0.8 * image.width), round(0.8 * image.height))), 85),
    lambda image: image.crop((image.width // 30, image.height // 30, *image.size)),
    lambda image: ImageEnhance.Brightness(image).enhance(1.1),
]


def copies_of(domain: Domain) -> Tensor:
    source = image_source(domain.name, RunOptions(preset="quick"))
    pictures = source.dataset.training.pictures.some(np.arange(PLANTED))
    edited = replace(pictures, open=lambda row, side: EDITS[row % len(EDITS)](pictures.open(row, 224)))
    return unit(source.viewer.features(edited, stored=False)[:, 0])


def percent(mask: np.ndarray | Tensor) -> float:
    return 100 * float(np.mean(np.asarray(mask)))


def screening(domain: Domain, strays: Tensor) -> dict:
    good = len(domain.truth)
    outliers, groups = screen(torch.cat([domain.centre, copies_of(domain), strays]))
    is_repeat = ~np.isin(np.arange(len(groups)), np.unique(groups, return_index=True)[1])
    return {
        "copies found": percent(is_repeat[good : good + PLANTED]),
        "strays found": percent(outliers[good + PLANTED :]),
        "good flagged": percent((outliers | is_repeat)[:good]),
    }


def novelty(domain: Domain) -> dict:
    """A quarter of the classes and a quarter of the other photos come after the run."""
    unseen = domain.truth % 4 == 3
    later = ~unseen & (torch.arange(len(unseen)) % 4 == 0)
    rows = ~unseen & ~later
    run = Domain("", domain.centre[rows], domain.averaged[rows], domain.truth[rows].unique(return_inverse=True)[1])
    flagged = unfamiliar(run.averaged, refine(run.averaged, run.labels(0.5, 0), run.classes).clusters, domain.averaged)
    return {"unseen unfamiliar": percent(flagged[unseen]), "seen unfamiliar": percent(flagged[later])}


def labelling(domain: Domain) -> dict:
    labels = domain.labels(0.5, 0)
    found, pile = refine(domain.averaged, labels, domain.classes), labels < 0
    right, raw = (
        matched_correctly(domain.truth[pile].numpy(), found.clusters[pile].numpy()),
        found.confidence[pile].numpy(),
    )
    knots = calibration(domain.averaged, labels, domain.classes, raw)
    assert knots is not None

    def error(confidence: np.ndarray) -> float:
        tenths = np.array_split(confidence.argsort(), 10)
        return 100 * float(np.mean([abs(right[part].mean() - confidence[part].mean()) for part in tenths]))

    wrong = (~pile).nonzero()[::20, 0]
    labels[wrong] = (labels[wrong] + 1) % (labels.max() + 1)
    doubted = doubtful_labels(domain.averaged, labels)[0]
    return {
        "wrong labels found": percent(np.isin(wrong, doubted)),
        "right doubted": percent(np.isin(np.setdiff1d(np.flatnonzero(~pile), wrong), doubted)),
        "raw error": error(raw),
        "calibrated error": error(np.interp(raw, *knots)),
    }


if __name__ == "__main__":
    loaded = list(domains())
    rows = []
    for domain in loaded:
        # Strays are everyday objects, one of a kind; among those, they are birds.
        other = next(
            each for each in loaded if each.name == ("birds100" if domain.name == "caltech101" else "caltech101")
        )
        strays = other.centre[np.unique(other.truth, return_index=True)[1][:PLANTED]]
        rows.append({"data": domain.name} | screening(domain, strays) | novelty(domain) | labelling(domain))
    print_means(rows)
