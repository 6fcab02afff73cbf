"""How many planted faults the flags find, how many good photos they accuse, and how true the confidence is.

python -m benchmarks.flags [DATA...]    folders of class folders under the data root
"""

import io
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor

from benchmarks.domains import Domain, domains, print_means
from benchmarks.speed import image_source
from ncdbench import files
from ncdbench.clustering.calibration import calibration
from ncdbench.clustering.familiarity import unfamiliar
from ncdbench.clustering.matching import matched_correctly
from ncdbench.clustering.refine import refine
from ncdbench.clustering.screening import doubtful_labels
from ncdbench.config.options import RunOptions

PLANTED = 16


def saved(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


EDITS: list[Callable[[Image.Image], Image.Image]] = [
    lambda image: saved(image, 60),
    lambda image: saved(image.resize((round(0.8 * image.width), round(0.8 * image.height))), 85),
    lambda image: image.crop((image.width // 30, image.height // 30, *image.size)),
    lambda image: ImageEnhance.Brightness(image).enhance(1.1),
]


TURNS = list(Image.Transpose)


def plant(name: str, folder: Path) -> None:
    """Some classes of a set, with copies, bursts and strays. A file's name begins with what it is."""
    random = np.random.default_rng(0)
    classes = sorted((files.data_root() / name / "train").iterdir())
    random.shuffle(classes)
    good = [path for each in classes[:12] for path in sorted(each.iterdir())[:20]]
    random.shuffle(good)
    for place, path in enumerate(good):
        shutil.copy(path, folder / f"good-{place}{path.suffix}")
    for place, path in enumerate(good[: 3 * PLANTED]):
        image = Image.open(path).convert("RGB")
        if place < PLANTED:
            EDITS[place % len(EDITS)](image).save(folder / f"edited-{place}.png")
        elif place < 2 * PLANTED:
            image.transpose(TURNS[place % len(TURNS)]).save(folder / f"turned-{place}.jpg", quality=85)
        else:  # as the next frame from a camera in the hand
            shift = random.uniform(-0.04, 0.04, 2) * image.size
            moved = image.rotate(2, Image.Resampling.BICUBIC, translate=tuple(shift), fillcolor=image.getpixel((0, 0)))
            moved.save(folder / f"shaken-{place}.png")
    # Strays are everyday objects, one of a kind; among those, they are groceries.
    others = sorted((files.data_root() / ("grocery" if name == "caltech101" else "caltech101") / "train").iterdir())
    for place, each in enumerate(others[:: len(others) // 8][:8]):
        shutil.copy(path := min(each.iterdir()), folder / f"stray-{place}{path.suffix}")


def percent(mask: np.ndarray | Tensor) -> float:
    return 100 * float(np.mean(np.asarray(mask)))


def screening(name: str) -> dict:
    with TemporaryDirectory() as folder:
        plant(name, Path(folder))
        source = image_source(folder, RunOptions(preset="quick"))
        kinds, places = np.array([Path(each).stem.split("-") for each in source.dataset.names]).T
        is_copy, is_outlier = source.flags == "duplicate", source.flags == "outlier"
    copied = {kind: places[kinds == kind] for kind in ("edited", "turned", "shaken")}
    # Either of a pair may be called the original.
    row = {f"{kind} found": percent(np.isin(own, places[is_copy])) for kind, own in copied.items()}
    is_plain = (kinds == "good") & (places.astype(int) >= 3 * PLANTED)
    false = {"good called copies": percent(is_copy[is_plain]), "good called strays": percent(is_outlier[is_plain])}
    return row | {"strays found": percent(is_outlier[kinds == "stray"])} | false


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
    print_means([{"data": each.name} | screening(each.name) | novelty(each) | labelling(each) for each in domains()])
