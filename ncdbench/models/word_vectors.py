"""A tower's vectors for class names and for common nouns. They are kept in the cache, and read without torch."""

import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ncdbench import files
from ncdbench.console import note, progress
from ncdbench.data import nouns

if TYPE_CHECKING:
    from ncdbench.models.text_tower import TextTower

NAME_TEMPLATE, SEARCH_TEMPLATE = "a photo of a {}", "a photo of {}"
# Underscores, hyphens and the humps of CamelCase. SigLIP's tokenizer would drop a hyphen, and join the words.
BETWEEN_WORDS = re.compile(r"[_/\-]+|(?<=[a-z]{2})(?=[A-Z][a-z])")


class Vectors(NamedTuple):
    words: list[str]
    vectors: np.ndarray  # of unit length, a row a word


@dataclass(frozen=True)
class Lexicon:
    source: str  # the tower's name or folder
    digest: str  # of its weights
    download: bool = True

    def tower(self) -> "TextTower":
        return import_module("ncdbench.models.text_tower").load_text_tower(self.source, self.download)

    def sought(self, words: str) -> np.ndarray:
        return self.tower().embed([SEARCH_TEMPLATE.format(BETWEEN_WORDS.sub(" ", words))])[0].numpy()

    def names(self, names: Sequence[str]) -> Vectors:
        def compute() -> Vectors:
            with progress("Reading the names", len(names)) as advance:
                return Vectors(list(names), self.tower().embed(_prompts(names), advance).numpy())

        return _kept(self._names_file(names), compute)

    def nouns(self) -> Vectors:
        def compute() -> Vectors:
            tower, words = self.tower(), nouns.common_nouns()
            note(f"Reading {len(words):,} common nouns to suggest names from. That is done once on this machine.")
            with progress("Reading nouns", len(words)) as advance:
                vectors = tower.embed_many(_prompts(words), advance)
            return Vectors(list(words), vectors.numpy())

        return _kept(self._nouns_file, compute)

    def stored_names(self, names: Sequence[str]) -> Vectors | None:
        return _read(self._names_file(names))

    def stored_nouns(self) -> Vectors | None:
        return _read(self._nouns_file)

    def _names_file(self, names: Sequence[str]) -> Path:
        return self._file("names", *names)

    @property
    def _nouns_file(self) -> Path:
        return self._file("nouns", nouns.EVERYDAY, *sorted(nouns.UNKIND))

    def _file(self, kind: str, *decisive: str) -> Path:
        key = files.digest([self.source, self.digest, NAME_TEMPLATE, *decisive])
        return files.cache_root() / "words" / f"{kind}-{key[:16]}.npz"


def _prompts(names: Sequence[str]) -> list[str]:
    return [NAME_TEMPLATE.format(BETWEEN_WORDS.sub(" ", name)) for name in names]


def _read(path: Path) -> Vectors | None:
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(path) as saved:
        return Vectors(saved["words"].tolist(), saved["vectors"])
    return None


def _kept(path: Path, compute: Callable[[], Vectors]) -> Vectors:
    if found := _read(path):
        return found
    found = compute()
    with suppress(OSError), files.atomic(path) as partial, partial.open("wb") as file:  # the cache may be read-only
        np.savez(file, words=np.array(found.words, str), vectors=found.vectors)
    return found
