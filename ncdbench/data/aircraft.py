"""FGVC-Aircraft by variant: trainval for training, with the copyright strip left on the pictures."""

from pathlib import Path

import numpy as np

from ncdbench.data.download import Archive, find_or_fetch
from ncdbench.data.registry import Request
from ncdbench.data.table import FileImages, Table
from ncdbench.data.text import read_pairs

URL = "https://www.robots.ox.ac.uk/~vgg/data/fgvc-aircraft/archives/fgvc-aircraft-2013b.tar.gz"
ARCHIVE = Archive(URL, 2.75e9, ("d4acdd33327262359767eeaa97a4f732", "32eca553f897e747706144f3bb444df0"))
LISTS = ("images_variant_trainval.txt", "images_variant_test.txt")


def read(request: Request) -> Table:
    folder = find_or_fetch(request, "aircraft", "aircraft|fgvc", _is_here, [ARCHIVE])
    train, test = (read_pairs(folder / name) for name in LISTS)
    classes, labels = np.unique([variant for _, variant in train + test], return_inverse=True)
    names = [f"images/{image_id}.jpg" for image_id, _ in train + test]
    return Table(FileImages(folder, names), classes.tolist(), labels, np.arange(len(names)) >= len(train))


def _is_here(folder: Path) -> bool:
    return all((folder / name).is_file() for name in LISTS)
