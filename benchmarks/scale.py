"""Time and memory as the images grow.

python -m benchmarks.scale training            a whole run on 2,000 and on 20,000 generated images
python -m benchmarks.scale N                   `discover` on N generated features
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from safetensors.torch import save_file
from timm.models.vision_transformer import VisionTransformer

from benchmarks.measure import measure
from ncdbench.clustering.matching import matched_correctly

CLASSES, WIDTH, NOISE = 1000, 384, 1.5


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


def long_tail(images: int) -> tuple[np.ndarray, np.ndarray]:
    """Features of 1,000 classes in 100 families, the largest class 100 times the smallest, and their classes."""
    random = np.random.default_rng(0)
    shares = random.permutation(np.geomspace(1, 100, CLASSES))
    truth = random.choice(CLASSES, images, p=shares / shares.sum())
    centres = random.standard_normal((CLASSES, WIDTH)) + random.standard_normal((100, WIDTH))[np.arange(CLASSES) % 100]
    features = random.standard_normal((images, WIDTH), np.float32)
    for start in range(0, images, 10_000):
        features[start : start + 10_000] += centres[truth[start : start + 10_000]] / NOISE
    return features, truth


def features(images: int) -> None:
    """A tenth of the images of half the classes have a label, and the count is estimated."""
    values, truth = long_tail(images)
    labels = np.where((truth < CLASSES // 2) & (np.arange(images) % 10 == 0), truth, -1)

    def scores(clusters: np.ndarray) -> str:
        right = pd.Series(matched_correctly(truth[labels < 0], clusters))
        return f"accuracy {right.mean():.1%}, {(right.groupby(truth[labels < 0]).mean() > 0.5).sum()} classes found"

    with tempfile.TemporaryDirectory() as scratch:
        np.savez(path := Path(scratch, "features.npz"), features=values, labels=labels)
        seconds, memory, output = measure("-m", "ncdbench", "discover", "--json", "--data", str(path), "--out", scratch)
        result = json.loads(output)
        clusters = pd.read_csv(Path(result["run"]) / "predictions.csv")["cluster"].to_numpy()
    print(
        f"{images:,} features: {seconds:.0f} s, {memory:.1f} GB, {result['k']['classes']} classes, {scores(clusters)}"
    )


if __name__ == "__main__":
    if sys.argv[1] == "training":
        training()
    else:
        features(int(sys.argv[1]))
