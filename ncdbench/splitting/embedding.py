"""Vectors for class names: from CLIP's text encoder, or from the user's file."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from ncdbench.class_names import some
from ncdbench.data.table import composed
from ncdbench.data.text import read_text
from ncdbench.errors import UserError, unknown

QUICK_GELU = "-quickgelu"
BATCH = 64


def from_file(path: Path, names: list[str]) -> tuple[np.ndarray, dict[str, Any]]:
    """The names' vectors, and what a split records about them."""
    form = 'Write {"name": [0.1, 0.2, ...], ...}.'
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}. {form}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} does not map names to vectors. {form}")
    keys = {_loose(key): key for key in content} | {key: key for key in content}
    if missing := [name for name in names if name not in keys and _loose(name) not in keys]:
        raise UserError(f"{path} has no vector for {some(missing)}. Add one for every name.")
    try:
        vectors = np.array([content[keys[name if name in keys else _loose(name)]] for name in names], float)
    except (ValueError, TypeError) as error:
        raise UserError(f"The vectors in {path} must be lists of numbers, all of one length.") from error
    if vectors.ndim != 2:
        raise UserError(f"The vectors in {path} must be flat lists of numbers. {form}")
    lengths = np.linalg.norm(vectors, axis=1)
    if bad := [name for name, length in zip(names, lengths, strict=True) if not 0 < length < np.inf]:
        raise UserError(f"In {path}, the vectors of {some(bad)} are zero or not finite. Replace them.")
    return vectors, {
        "embeddings": path.name,
        "sha256": hashlib.sha256(vectors.astype("<f8").tobytes()).hexdigest(),
    }


def _loose(name: str) -> str:
    return " ".join(composed(name).replace("_", " ").casefold().split())


def from_clip(texts: list[str], model: str, weights: str, download: bool) -> tuple[np.ndarray, dict[str, Any]]:
    """The texts' vectors, and what a split records about the model. `weights` is a tag or a file."""
    import open_clip
    import torch

    from ncdbench.models import hub

    model = model.replace("/", "-")
    if model not in open_clip.list_models():
        raise unknown("CLIP model", model, open_clip.list_models())
    file = Path(weights).expanduser()
    if file.is_file():  # a file does not say its activation, so the model's name does
        quick_gelu = bool(open_clip.get_model_config(model).get("quick_gelu"))
        with file.open("rb") as opened:
            record = {"clip_weights": file.name, "sha256": hashlib.file_digest(opened, "sha256").hexdigest()}
        source = str(file)
    else:
        model = model.removesuffix(QUICK_GELU)
        published = open_clip.get_pretrained_cfg(model, weights)
        if not published:
            tags = ", ".join(open_clip.list_pretrained_tags_by_model(model)) or "none"
            raise UserError(f"--clip-weights '{weights}' is neither a file nor a tag of {model}. Tags: {tags}.")
        # open_clip only warns when weights meet another activation than they were trained with.
        quick_gelu = bool(published.get("quick_gelu"))
        record = {"clip_weights": weights}
        source = "" if download else _already_fetched(published, weights)

    def load() -> tuple[Any, Any]:
        # Left to fetch them itself, open_clip would log an error for weights that are merely not cached yet.
        path = source or open_clip.factory.download_pretrained(published)
        network = open_clip.create_model(model, path, force_quick_gelu=quick_gelu, require_pretrained=True)
        return network, open_clip.get_tokenizer(model)(texts)

    try:
        network, tokens = hub.cached_or_fetched(load, download=download)
    except Exception as error:  # the hub, torch and safetensors each raise their own types
        repository = open_clip.get_pretrained_cfg(model, weights).get("hf_hub", "").rstrip("/")
        why = hub.why_not_fetched(repository, error) or str(error)[:300]
        raise UserError(
            f"Cannot load CLIP {model} with the weights '{weights}': {why}\n"
            "Give a matching --clip-model and --clip-weights FILE, or vectors with --embeddings FILE.json."
        ) from error
    with torch.inference_mode():
        vectors = torch.cat([network.eval().encode_text(batch) for batch in tokens.split(BATCH)])
    activation = "quick_gelu" if quick_gelu else "gelu"
    return vectors.double().numpy(), {"clip_model": model, "activation": activation} | record


def _already_fetched(published: dict[str, Any], tag: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    repository = published.get("hf_hub", "").rstrip("/")
    path = try_to_load_from_cache(repository, "open_clip_model.safetensors") if repository else None
    if not isinstance(path, str):
        raise UserError(
            f"CLIP's '{tag}' weights are not on this machine, and downloads are off. Allow downloads, or run "
            "`ncdbench make-splits` with --clip-weights FILE or --embeddings FILE.json."
        )
    return path
