"""scikit-learn's bundled digits. Of each class, every fifth picture is for testing."""

import numpy as np
from sklearn.datasets import load_digits

from ncdbench.data.registry import Request
from ncdbench.data.table import ArrayImages, Table


def read(request: Request) -> Table:
    digits = load_digits()
    grey = (digits.images * 255 / 16).round().astype(np.uint8)
    is_test = np.zeros(len(grey), bool)
    for digit in range(10):
        is_test[np.flatnonzero(digits.target == digit)[4::5]] = True
    names = [f"{'test' if test else 'train'}/{row:04d}.png" for row, test in enumerate(is_test)]
    images = ArrayImages(np.repeat(grey[..., None], 3, axis=3), names)
    return Table(images, [str(digit) for digit in range(10)], digits.target, is_test)
