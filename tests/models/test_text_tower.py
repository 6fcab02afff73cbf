"""The text half of a tower, against open_clip's own."""

import json

import pytest
import torch
from open_clip import CLIP, CustomTextCLIP, tokenize
from safetensors.torch import save_file

from ncdbench.errors import UserError
from ncdbench.models.text_tower import load_text_tower
from ncdbench.models.word_vectors import Lexicon

VISION = {"image_size": 16, "patch_size": 8, "width": 16, "head_width": 8, "layers": 1}
WORDS = ["<pad>", "<eos>", "<unk>", "a", "of", "photo", *(f"w{number}" for number in range(30))]


def written(folder, kind, model):
    torch.manual_seed(0)
    network = kind(**{key: value for key, value in model.items() if key != "custom_text"}).eval()
    save_file(network.state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": model}))
    return network.requires_grad_(False)


@pytest.fixture
def clip(tmp_path):
    text = {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 2}
    return written(tmp_path, CLIP, {"embed_dim": 8, "quick_gelu": True, "vision_cfg": VISION, "text_cfg": text})


@pytest.fixture
def siglip(tmp_path):
    text = {"context_length": 12, "vocab_size": len(WORDS), "width": 16, "heads": 2, "layers": 2}
    text |= {"no_causal_mask": True, "pool_type": "last", "proj_bias": True, "hf_tokenizer_name": "nobody/nothing"}
    text |= {"tokenizer_kwargs": {"clean": "canonicalize"}}
    end = {"id": "<eos>", "ids": [1], "tokens": ["<eos>"]}
    single = [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "<eos>", "type_id": 0}}]
    pair = [*single, {"Sequence": {"id": "B", "type_id": 0}}]
    ending = {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": {"<eos>": end}}
    model = {"type": "WordLevel", "vocab": {word: place for place, word in enumerate(WORDS)}, "unk_token": "<unk>"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "post_processor": ending, "model": model}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    return written(
        tmp_path, CustomTextCLIP, {"embed_dim": 8, "custom_text": True, "vision_cfg": VISION, "text_cfg": text}
    )


def test_clip_without_its_padding_and_with_a_shared_start_is_exact(clip, tmp_path):
    nouns = ["cat", "dog", "red tractor", "blue van", "Grünfink", "x " * 100, "fox", "owl", "emu", "yak"]
    texts, tower = [f"a photo of a {noun}" for noun in nouns], load_text_tower(str(tmp_path))
    expected = clip.encode_text(tokenize(texts), normalize=True)
    torch.testing.assert_close(tower.embed(texts), expected)
    torch.testing.assert_close(tower.embed_many(texts), expected)


def test_siglip_is_exact_and_with_shared_padding_close(siglip, tmp_path):
    tower = load_text_tower(str(tmp_path))
    tokens = torch.tensor([[3, 5, 4, 6, 1, *[0] * 7], [*[7] * 11, 1]])
    torch.testing.assert_close(tower.embed(["A photo, of W0!", "w1 " * 20]), siglip.encode_text(tokens, normalize=True))

    exact, quick = tower.embed(WORDS[6:]), tower.embed_many(WORDS[6:])
    assert torch.cosine_similarity(exact - exact.mean(0), quick - quick.mean(0)).mean() > 0.85


def test_a_tokenizer_that_cannot_be_fetched_is_named(siglip, tmp_path):
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(UserError, match="tokenizer.json of nobody/nothing"):
        load_text_tower(str(tmp_path), download=False)


def test_names_are_read_as_words_and_then_come_from_the_cache(clip, tmp_path):
    lexicon, names = Lexicon(str(tmp_path), "digest"), ["Granny-Smith", "sea_lake", "AnnualCrop"]
    assert lexicon.stored_names(names) is None
    spoken = tokenize([f"a photo of a {name}" for name in ("granny smith", "sea lake", "annual crop")])
    expected = clip.encode_text(spoken, normalize=True).numpy()
    assert lexicon.names(names).vectors == pytest.approx(expected, abs=1e-5)
    (tmp_path / "open_clip_model.safetensors").unlink()
    assert lexicon.names(names).vectors == pytest.approx(expected, abs=1e-5)
    assert Lexicon(str(tmp_path), "other weights").stored_names(names) is None
