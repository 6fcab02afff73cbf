"""The AKT paper's iNat21 benchmark: one fine-grained split and three by super-category."""

from pathlib import Path
from typing import Any

import numpy as np

from ncdbench.console import warn
from ncdbench.data.inat21 import read_species
from ncdbench.data.registry import Request
from ncdbench.errors import UserError
from ncdbench.splitting.definition import (
    DEFAULT_FRACTION,
    Definition,
    read_definition,
    shipped_file,
    write_definition,
)
from ncdbench.splitting.options import Options, vary
from ncdbench.splitting.similarity import LEVELS, Ranking, Similarity, rank_names

SUPER_CATEGORIES, NOVEL_SUPER_CATEGORIES, SPECIES_EACH = 11, 5, 20
UNPUBLISHED = "The paper's species and partitions were never published, so figures do not compare exactly."


def construct(request: Request, how: Similarity, seed: int) -> tuple[list[Definition], Ranking]:
    """The fine, easy, medium and hard GCD splits, not yet drawn."""
    species = draw_species(read_species(request), seed)
    names = {name: name for name in species}
    ranking = rank_names(names, NOVEL_SUPER_CATEGORIES, how, seed=seed, download=request.download)
    splits = [fine_split(species, seed)]
    for level in reversed(LEVELS):
        novel = ranking.side(ranking.chosen[level], novel=True)
        made = {
            "classes": f"whole super-categories are novel. {UNPUBLISHED}",
            "novel_super_categories": novel,
            "similarity": ranking.record(level),
        }
        splits.append(_split(level, species, [one for name in novel for one in species[name]], seed, made))
    return splits, ranking


def draw_species(species: dict[str, list[str]], seed: int) -> dict[str, list[str]]:
    if len(species) != SUPER_CATEGORIES or min(map(len, species.values())) < SPECIES_EACH:
        raise UserError(
            f"iNat21's category list needs {SUPER_CATEGORIES} super-categories of at least {SPECIES_EACH} "
            "species, and this one has not. Replace it with an official annotation file."
        )
    random = np.random.RandomState(seed)
    return {
        name: [members[index] for index in random.permutation(len(members))[:SPECIES_EACH]]
        for name, members in species.items()
    }


def fine_split(species: dict[str, list[str]], seed: int) -> Definition:
    novel = [one for members in species.values() for one in members[SPECIES_EACH // 2 :]]
    return _split("fine", species, novel, seed, {"classes": f"half of each super-category is novel. {UNPUBLISHED}"})


def _split(level: str, species: dict[str, list[str]], novel: list[str], seed: int, made: dict[str, Any]) -> Definition:
    name = f"inat21-{level}"
    everyone = {one for members in species.values() for one in members}
    split = Definition(
        name=name,
        base_name=name,
        dataset=name,
        setting="gcd",
        labelled_fraction=DEFAULT_FRACTION["gcd"],
        made={"species": f"{SPECIES_EACH} of each super-category, drawn with the seed {seed}"} | made,
        known_classes=sorted(everyone - set(novel)),
        novel_classes=sorted(novel),
    )
    return vary(split, Options(seed=seed))


def store(splits: list[Definition], root: Path) -> None:
    """Keeps the splits beside the data, which is where a name such as `inat21-hard` is looked up."""
    try:
        for split in splits:
            write_definition(split, _store(root))
    except OSError as error:
        warn(f"Cannot keep the splits in {_store(root)} ({error.strerror}), so give runs the split files.")


def stored_split(name: str, setting: str, request: Request) -> Definition:
    paths = (_store(request.root) / f"{name}.json", shipped_file(name, setting))
    split = read_definition(next(filter(Path.is_file, paths)))
    return vary(split, Options(setting=setting))


def _store(root: Path) -> Path:
    return root / "inat21" / "splits"
