"""Time and memory as the images grow.

python -m benchmarks.scale training            a whole run on 2,000 and on 20,000 generated images
python -m benchmarks.scale refine|merge|brent  100,000 generated features of 1,000 classes
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from timm.models.vision_transformer import VisionTransformer

from benchmarks.measure import measure
from ncdbench.clustering.estimation import Problem
from ncdbench.evaluation.matching import cluster_accuracy
from ncdbench.losses.basics import unit
from ncdbench.methods.refine import Refine
from ncdbench.plugins import ESTIMATORS
from ncdbench.training.data import Task


def training() -> None:
    """A two-block ViT keeps the trunk from hiding whatever else grows."""
    random = np.random.default_rng(0)
    for images in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["NCDBENCH_CACHE"] = scratch
            weights, data = Path(scratch, "vit.safetensors"), Path(scratch, "images")
            save_file(VisionTransformer(32, 8, embed_dim=64, depth=2, num_heads=1).state_dict(), weights)
            for number in range(images):
                (folder := data / str(number % 20)).mkdir(parents=True, exist_ok=True)
                Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(folder / f"{number}.jpg")
            recipe = "-m ncdbench discover --method ours-akt --preset paper --views 2 --epochs 3 --pretrain-epochs 3"
            places = "--data", str(data), "--backbone", str(weights), "--out", scratch
            seconds, memory, output = measure(*recipe.split(), *places, "--json")
        print(f"{images} images: {seconds:.1f} s, {memory:.2f} GB; {json.loads(output)['stage_seconds']}")


def on_features(name: str) -> None:
    torch.manual_seed(0)
    truth = torch.arange(100_000)[torch.randperm(100_000)] % 1000
    features = unit(torch.randn(1000, 384)[truth] + 1.5 * torch.randn(100_000, 384))
    labels = torch.where((truth < 500) & (torch.rand(100_000) < 0.5), truth, -1)
    if name == "refine":
        method = Refine(Refine.Config(), Task("gcd", 500, 1000, 384), torch.nn.Identity(), None)
        method.fit(features, labels)
        print(f"accuracy {cluster_accuracy(truth[labels < 0].numpy(), method.pile_predictions()[0].numpy()):.3f}")
    else:  # Brent's search repeats one k-means some 15 times, so its largest shows its memory
        bounds = (1000, 1000) if name == "brent" else (501, 2000)
        print(ESTIMATORS.load(name)(Problem(features, features, labels, "gcd", *bounds, 0)).classes, "classes")


if __name__ == "__main__":
    if sys.argv[1] == "training":
        training()
    elif sys.argv[2:] == ["here"]:
        on_features(sys.argv[1])
    else:
        seconds, memory, output = measure("-m", "benchmarks.scale", sys.argv[1], "here")
        print(f"{sys.argv[1]}: {seconds:.0f} s, {memory:.2f} GB, {output.strip()}")
