import csv
import json
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import typer
from scipy.spatial.distance import cosine
from typer.testing import CliRunner

from ncdbench.cli.make_splits import make_splits as command
from ncdbench.errors import UserError
from ncdbench.splitting import embedding, similarity
from ncdbench.splitting.definition import shipped_file
from ncdbench.splitting.make import make_splits
from tests.helpers import drawn_split

GROUPS = "Amphibians Animalia Arachnids Birds Fungi Insects Mammals Mollusks Plants Fishes Reptiles".split()  # noqa: SIM905


def write_vectors(path, names):
    vectors = dict(zip(names, np.random.RandomState(1).normal(size=(len(names), 6)).tolist(), strict=True))
    path.write_text(json.dumps(vectors))
    return vectors


def brute_force(vectors, novel, top_k):
    apart = {(a, b): cosine(vectors[a], vectors[b]) for a in vectors for b in vectors}
    ranked = []
    for side in combinations(sorted(vectors), novel):
        nearest = [sorted(apart[a, b] for b in vectors if b not in side)[:top_k] for a in side]
        ranked.append((np.mean(nearest), list(side)))
    return sorted(ranked, key=lambda entry: (-round(entry[0], 9), entry[1]))


@pytest.fixture
def inat(tmp_path):
    """Options for `make_splits` on a category list with 25 species in each super-category."""
    categories = [
        {"id": id, "supercategory": GROUPS[id % 11], "image_dir_name": f"{id:05d}_{GROUPS[id % 11]}"}
        for id in range(275)
    ]
    (tmp_path / "inat21").mkdir()
    (tmp_path / "inat21/categories.json").write_text(json.dumps(categories))
    write_vectors(tmp_path / "e.json", GROUPS)
    return {"root": tmp_path, "out": tmp_path / "out", "download": False, "embeddings": tmp_path / "e.json"}


def groups_of(classes):
    return Counter(name.split("_")[1] for name in classes)


@pytest.mark.parametrize("top_k", [1, 3])
def test_inat21_follows_the_brute_force_ranking(inat, top_k):
    fine, easy, medium, hard = make_splits("inat21", top_k=top_k, **inat)
    expected = brute_force(json.loads(inat["embeddings"].read_text()), 5, top_k)
    assert groups_of(fine["known_classes"]) == groups_of(fine["novel_classes"]) == dict.fromkeys(GROUPS, 10)
    for split, rank in ((hard, 0), (medium, 277), (easy, 461)):
        assert groups_of(split["novel_classes"]) == dict.fromkeys(expected[rank][1], 20)
        assert split["made"]["similarity"]["distance"] == pytest.approx(expected[rank][0], abs=1e-6)
        assert len(split["known_classes"]) == 120 and split["digest"] is split["counts"] is None
    rows = list(csv.DictReader((inat["out"] / "inat21-ranking.csv").read_text().splitlines()))
    assert [row["novel"].split("; ") for row in rows] == [side for _, side in expected]
    assert (inat["out"] / "inat21-ranking.png").read_bytes().startswith(b"\x89PNG")


def test_inat21_is_then_found_by_name_in_both_settings(inat, tmp_path):
    hard = make_splits("inat21", **inat)[3]
    with pytest.raises(UserError, match="train_mini.tar.gz"):
        drawn_split("inat21-hard", root=tmp_path, download=False)
    for species in hard["known_classes"] + hard["novel_classes"]:
        (tmp_path / "inat21/2021_train_mini" / species).mkdir(parents=True)
        for name in ("1.jpg", "2.jpg"):
            (tmp_path / "inat21/2021_train_mini" / species / name).touch()
    for data in ("inat21-hard", hard["path"]):
        split = drawn_split(data, setting="ncd", root=tmp_path, download=False)
        assert split.definition["counts"] == {"labelled": 240, "unlabelled": 200, "test": 0}
    assert make_splits("inat21", **inat)[3]["counts"] == {"labelled": 120, "unlabelled": 320, "test": 0}


def test_the_shipped_fine_split_comes_from_the_real_categories(inat, tmp_path):
    real = Path(__file__).parents[2].parent / "shared/data/meta/inat21/categories.json"
    if not real.exists():
        pytest.skip("needs iNat21's category list")
    (tmp_path / "inat21/categories.json").write_bytes(real.read_bytes())
    write_vectors(inat["embeddings"], [*GROUPS, "Ray-finned Fishes"])
    fine = make_splits("inat21", **inat)[0]
    assert Path(fine["path"]).read_bytes() == shipped_file("inat21-fine", "gcd").read_bytes()


def test_the_command_splits_any_data_by_similarity(pets, tmp_path):
    expected = brute_force(write_vectors(tmp_path / "e.json", "abcdef"), 2, 1)
    app = typer.Typer()
    app.command()(command)
    options = f"--by-similarity --known 4 --positions 0 50 100 --embeddings {tmp_path}/e.json --out {tmp_path}"
    printed = CliRunner().invoke(app, [str(pets), *options.split()]).stdout
    assert f"pets-known4-hard: distance {expected[0][0]:.4f}" in printed
    for level, rank in (("hard", 0), ("medium", 7), ("easy", 14)):
        split = drawn_split(str(tmp_path / f"pets-known4-{level}.json"))
        assert split.definition["novel_classes"] == expected[rank][1]


def test_too_many_partitions_are_sampled_without_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(similarity, "MAX_PARTITIONS", 50)
    truth = {tuple(side): d for d, side in brute_force(write_vectors(tmp_path / "e.json", "abcdefgh"), 4, 1)}
    how = similarity.Similarity(embeddings=tmp_path / "e.json")
    ranking = similarity.rank_names(dict.fromkeys("abcdefgh"), 4, how, seed=0, download=False)
    sides = [tuple(ranking.side(rank, novel=True)) for rank in range(50)]
    assert len(set(sides)) == len(ranking.distances) == 50 and ranking.settings["sampled"]
    assert ranking.distances == pytest.approx(sorted((truth[side] for side in sides), reverse=True))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not JSON"),
        ("[]", "does not map"),
        ('{"a": [1]}', "no vector for b"),
        ('{"a": [1], "b": [1, 2]}', "one length"),
        ('{"A": [1], "b": [0]}', "of b are zero"),
        ('{"a": [NaN], "b": [1]}', "of a are zero or not finite"),
    ],
)
def test_bad_embeddings_are_named(tmp_path, content, message):
    (tmp_path / "e.json").write_text(content)
    with pytest.raises(UserError, match=message):
        embedding.from_file(tmp_path / "e.json", ["a", "b"])


def test_clip_runs_with_the_activation_of_its_weights(inat, tmp_path, monkeypatch):
    import open_clip
    import torch
    from safetensors.torch import save_file

    tiny = {
        "embed_dim": 8,
        "vision_cfg": {"image_size": 16, "patch_size": 16, "width": 64, "layers": 1},
        "text_cfg": {"context_length": 16, "width": 8, "heads": 1, "layers": 1},
    }
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "ViT-B-16", tiny)
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "ViT-B-16-quickgelu", tiny | {"quick_gelu": True})
    torch.manual_seed(0)
    trained = open_clip.CLIP(**tiny, quick_gelu=True).eval()
    file = str(tmp_path / "clip.safetensors")
    save_file(trained.state_dict(), file)
    monkeypatch.setattr(open_clip.factory, "download_pretrained", lambda *_, **__: file)
    with torch.no_grad():
        expected = trained.encode_text(open_clip.tokenize([f"a photo of {name}" for name in GROUPS], 16)).numpy()

    texts = [f"a photo of {name}" for name in GROUPS]
    assert embedding.from_clip(texts, "ViT-B-16", "openai", True)[0] == pytest.approx(expected, abs=1e-5)
    assert embedding.from_clip(texts, "ViT-B-16", file, False)[0] != pytest.approx(expected, abs=1e-5)
    hard = make_splits("inat21", **inat | {"embeddings": None}, clip_weights=file, prompt="a photo of {}")[3]
    distance, novel = brute_force(dict(zip(GROUPS, expected, strict=True)), 5, 1)[0]
    assert hard["made"]["novel_super_categories"] == novel
    assert hard["made"]["similarity"]["distance"] == pytest.approx(distance, abs=1e-5)
    assert hard["made"]["similarity"]["activation"] == "quick_gelu"

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    with pytest.raises(UserError, match="downloads are off"):
        embedding.from_clip(texts, "ViT-B-16", "openai", False)
