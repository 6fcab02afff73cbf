"""ImageNet (ILSVRC-2012) in class folders. Its validation images serve for testing."""

from pathlib import Path

import numpy as np

from ncdbench.class_names import some
from ncdbench.console import warn
from ncdbench.data.folders import child, class_folders, undoubled
from ncdbench.data.locate import candidates
from ncdbench.data.registry import Request
from ncdbench.data.table import Table
from ncdbench.data.walk import subfolders
from ncdbench.errors import UserError

WORDS = "imagenet|ilsvrc|cls.loc"
FEWEST_TRAIN, VALIDATION = 732, 50  # images a class


def read(request: Request) -> Table:
    wanted = set(request.classes)

    def classes_in(folder: Path) -> int:
        train = folder / "train"
        return len(wanted & {inner.name for inner in subfolders(undoubled(train))}) if train.is_dir() else 0

    folder = max(candidates(request.root, WORDS), key=classes_in, default=None)  # subsets may lie beside it
    if not folder or not classes_in(folder):
        raise UserError(
            f"ImageNet is not under {request.root}. Get ILSVRC2012 from https://image-net.org/download.php "
            f"and unpack it as {request.root / 'imagenet'}/{{train,val}}/<wnid>/, or point --root at a copy."
        )
    validation = child(folder, ("val", "validation"))
    if not validation or not subfolders(undoubled(validation)):
        raise UserError(
            f"{folder} has no val/<wnid>/ folders. The official validation archive is flat: sort it into "
            "class folders, as torchvision.datasets.ImageNet(root, split='val') does."
        )
    table = class_folders(folder, folder / "train", validation, only=wanted)
    train, test = (np.bincount(table.labels[table.is_test == t], minlength=len(table.classes)) for t in (0, 1))
    if odd := [table.classes[index] for index in np.flatnonzero((train < FEWEST_TRAIN) | (test != VALIDATION))]:
        warn(f"This is not all of ImageNet, so figures will not compare with the papers'. See {some(odd)}.")
    return table
