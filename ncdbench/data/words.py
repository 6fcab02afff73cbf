"""Vectors for class names."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from ncdbench.errors import UserError

WIDTH = 300


def name_vectors(names: Sequence[str], file: str | None) -> np.ndarray:
    """The mean over each name's words in a GloVe text file. Without one, names are alike by their spelling."""
    split = [re.findall(r"[^\W\d_]+|\d+(?![\d.])", name.lower()) for name in names]
    if file is None:
        spelling = HashingVectorizer(n_features=WIDTH, analyzer="char_wb", ngram_range=(3, 5))
        return spelling.transform([" ".join(words) for words in split]).toarray()
    wanted, vectors = {word for words in split for word in words}, {}
    try:
        with Path(file).expanduser().open(encoding="utf-8-sig") as lines:
            for line in lines:
                if (word := line.partition(" ")[0]) in wanted:
                    vectors[word] = np.array(line.split()[1:], float)
        nothing = 0 * np.stack(list(vectors.values()))[0]
    except (OSError, ValueError) as error:
        raise UserError(f"word_vectors must be a GloVe text file with the classes' words in it: {error}") from error
    return np.stack([sum((vectors.get(word, nothing) for word in words), nothing) for words in split])
