"""Names to suggest for a collection's clusters. A suggestion never becomes a name by itself."""

from typing import TYPE_CHECKING

import numpy as np

from ncdbench.class_names import class_key
from ncdbench.console import warn
from ncdbench.curation.state import JUNKED, State
from ncdbench.curation.vectors import group_sums, unit
from ncdbench.errors import UserError
from ncdbench.models.word_vectors import Lexicon, Vectors
from ncdbench.records.folder import RunFolder

if TYPE_CHECKING:
    from ncdbench.curation.collection import Collection

MOST = 5
SHARED = 0.5  # how much of what all clusters share is taken out, so that each is named for what sets it apart
CLOSE = 0.2  # the cosine of a cluster with a name that fits it well
# In standard deviations of a cluster's cosines with all nouns:
LEAST, LEAST_IF_CLOSE = 4.8, 4.0  # what its best name must reach. By chance, the best noun reaches about 3.5
WITHIN = 1.5  # how far another name may lie behind the best, and what a name from the user's list is given ahead


def lexicon_of(run: RunFolder, download: bool = True) -> Lexicon | None:
    """None for a run without a second tower."""
    source, digest = run.origin.as_dict().get("tower"), run.result.digests.as_dict().get("tower")
    return Lexicon(source, digest, download) if source and digest else None


def prepare_suggestions(collection: "Collection", download: bool = True) -> None:
    """Computes the word vectors that the cache lacks. That may take a minute, once."""
    run = collection.embedding.run
    if not (lexicon := lexicon_of(run, download)) or not _unlabelled_groups(collection.state):
        return
    try:
        lexicon.nouns()
        if run.result.listed_names:
            lexicon.names(run.result.listed_names)
    except UserError as error:
        warn(f"No names are suggested for the clusters. {error}")


def suggested_names(collection: "Collection", state: State, only: str | None = None) -> dict[str, list[str]]:
    """For each group in which the user has labelled no photo, or `only` one. Empty until they were prepared."""
    run = collection.embedding.run
    groups = [group for group in _unlabelled_groups(state) if only in (None, state.names[group])]
    if not (groups and (lexicon := lexicon_of(run)) and (nouns := lexicon.stored_nouns())):
        return {}
    listed = lexicon.stored_names(run.result.listed_names) if run.result.listed_names else None
    placed = np.where(collection.embedding.covers & (state.groups > JUNKED), state.groups, -1)
    sizes = np.bincount(placed[placed >= 0], minlength=len(state.names))
    means = group_sums(collection.embedding.joint, placed, len(sizes)) / np.maximum(sizes, 1)[:, None]
    middle = means[sizes > 0].mean(0) if sizes.any() else 0
    found = best_names((means[groups] - SHARED * middle).astype(np.float32), nouns, listed)
    return {state.names[group]: words for group, words in zip(groups, found, strict=True)}


def best_names(groups: np.ndarray, nouns: Vectors, listed: Vectors | None = None) -> list[list[str]]:
    """For each of the vectors `groups`, the words that stand out among all nouns, best first."""
    words = [*(listed.words if listed else []), *nouns.words]
    is_listed, plain = np.arange(len(words)) < len(words) - len(nouns.words), nouns.vectors.mean(0)
    vectors, found = unit(np.concatenate([each.vectors for each in (listed, nouns) if each]) - plain), []
    for cosines in unit(groups) @ vectors.T:
        row = (cosines - cosines[~is_listed].mean()) / (cosines[~is_listed].std() + 1e-9)
        is_match = row.max() >= (LEAST_IF_CLOSE if cosines.max() >= CLOSE else LEAST)
        close = np.flatnonzero((row >= row.max() - WITHIN) & is_match)
        ranked = [words[place] for place in close[np.argsort(-(row + WITHIN * is_listed)[close], kind="stable")]]
        keys = [class_key(word) for word in ranked]
        found.append([word for place, word in enumerate(ranked) if keys.index(keys[place]) == place][:MOST])
    return found


def _unlabelled_groups(state: State) -> list[int]:
    labelled = set(np.unique(state.records["label"]).tolist())
    return [group for group in state.present() if not (state.is_class[group] and group in labelled)]
