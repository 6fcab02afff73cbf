"""CUB-200-2011 in its official layout."""

from pathlib import Path

import numpy as np

from ncdbench.data.download import Archive, find_or_fetch
from ncdbench.data.registry import Request
from ncdbench.data.table import FileImages, Table
from ncdbench.data.text import read_pairs
from ncdbench.errors import UserError

URL = "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz"
ARCHIVE = Archive(URL, 1.15e9, ("97eceeb196236b17998738112f37df78",))
LISTS = ("classes.txt", "images.txt", "image_class_labels.txt", "train_test_split.txt")


def read(request: Request) -> Table:
    folder = find_or_fetch(request, "cub", "cub|bird", _is_here, [ARCHIVE])
    classes, images, class_ids, is_train = (dict(read_pairs(folder / name)) for name in LISTS)
    position = {class_id: index for index, class_id in enumerate(classes)}
    try:
        labels = np.array([position[class_ids[image_id]] for image_id in images], int)
        is_test = np.array([is_train[image_id] == "0" for image_id in images], bool)
    except KeyError as error:
        raise UserError(f"The lists in {folder} disagree: one lacks the id {error}. Fetch it again.") from error
    names = [f"images/{name}" for name in images.values()]
    return Table(FileImages(folder, names), list(classes.values()), labels, is_test)


def _is_here(folder: Path) -> bool:
    return all((folder / name).is_file() for name in LISTS)
