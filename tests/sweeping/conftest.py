import pytest
import torch
from safetensors.torch import save_file
from timm.models.vision_transformer import VisionTransformer


@pytest.fixture
def write_plan(tmp_path):
    """Writes a plan whose runs go into `runs` beside it and never download."""

    def write(text, name="plan.toml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'out = "runs"\ndownload = false\ndevice = "cpu"\n{text}')
        return path

    return write


@pytest.fixture(scope="session")
def small_vit(tmp_path_factory):
    """The weights of a random ViT, which unlike the digits' own network has views to store."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "vit.safetensors"
    network = VisionTransformer(img_size=16, patch_size=8, embed_dim=64, depth=2, num_heads=1, num_classes=0)
    save_file(network.state_dict(), path)
    return path
