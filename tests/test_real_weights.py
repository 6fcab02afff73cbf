"""The published weights as we load them, against timm and open_clip. `make test-weights` downloads and runs these."""

import json
from pathlib import Path

import open_clip
import pytest
import timm
import torch
from sklearn.datasets import load_sample_image

from ncdbench.models.backbone import load_backbone
from ncdbench.splitting.embedding import from_clip
from ncdbench.splitting.similarity import Similarity, rank_names

PHOTO = torch.tensor(load_sample_image("flower.jpg")[100:324, 200:424]).permute(2, 0, 1)[None] / 255
SUPER_CATEGORIES = [
    *("Amphibians", "Animalia", "Arachnids", "Birds", "Fungi", "Insects"),
    *("Mammals", "Mollusks", "Plants", "Ray-finned Fishes", "Reptiles"),
]


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def clip():
    return open_clip.create_model("ViT-B-16-quickgelu", "openai").eval()


def our_feature(name):
    backbone = load_backbone(name, image_size=224)
    return backbone.new_tail().eval()(backbone.trunk(backbone.normalise(PHOTO)))


def normalised(colours):
    return (PHOTO - torch.tensor(colours["mean"])[:, None, None]) / torch.tensor(colours["std"])[:, None, None]


def test_dino_gives_timms_feature():
    theirs = timm.create_model("vit_base_patch16_224.dino", pretrained=True).eval()
    expected = theirs(normalised(theirs.pretrained_cfg))
    torch.testing.assert_close(our_feature("dino-vitb16"), expected, atol=1e-3, rtol=1e-3)


def test_clips_image_tower_gives_open_clips_embedding(clip):
    expected = clip.encode_image(normalised(clip.visual.preprocess_cfg))
    ours = our_feature("vit_base_patch16_clip_224.openai") @ clip.visual.proj
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_clips_text_tower_gives_open_clips_embedding(clip):
    """Also under the name without QuickGELU, with which open_clip itself would only warn."""
    expected = clip.encode_text(open_clip.tokenize(SUPER_CATEGORIES[:2]))
    ours, _ = from_clip(SUPER_CATEGORIES[:2], "ViT-B-16", "openai", download=True)
    torch.testing.assert_close(torch.tensor(ours).float(), expected)


def test_the_shipped_inat21_partitions_are_clips():
    ranking = rank_names({name: name for name in SUPER_CATEGORIES}, 5, Similarity(), seed=0, download=True)
    for level, rank in ranking.chosen.items():
        made = json.loads((Path(__file__).parents[1] / f"splits/gcd/inat21-{level}.json").read_bytes())["made"]
        assert ranking.side(rank, novel=True) == made["novel_super_categories"]
        assert ranking.distances[rank] == pytest.approx(made["similarity"]["distance"], abs=1e-4)
