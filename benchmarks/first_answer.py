"""From photos to clusters, each in a new process: `discover --views 0` against timm with UMAP and HDBSCAN.

python -m benchmarks.first_answer FOLDER    of class folders; needs the extra ncdbench[bench]
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import measure
from ncdbench.clustering.matching import cluster_accuracy


def plain(folder: str) -> None:
    import torch
    from torchvision import datasets, transforms

    from benchmarks.no_labels import umap_hdbscan, without_noise
    from ncdbench.models.weights import from_transformers

    network = from_transformers("facebook/dinov2-small").eval()  # a timm model with the same weights
    network.set_input_size(img_size=(112, 112))
    colours = network.pretrained_cfg["mean"], network.pretrained_cfg["std"]
    steps = [transforms.Resize(128), transforms.CenterCrop(112), transforms.ToTensor(), transforms.Normalize(*colours)]
    images = datasets.ImageFolder(folder, transforms.Compose(steps))
    with torch.no_grad():
        features = torch.cat([network(pixels) for pixels, _ in torch.utils.data.DataLoader(images, 32)])
    features = torch.nn.functional.normalize(features)
    print(cluster_accuracy(np.array(images.targets), without_noise(features, umap_hdbscan(features.numpy())).numpy()))


def compare(folder: str) -> None:
    seconds, _, accuracy = measure("-m", "benchmarks.first_answer", folder, "plain")
    print(f"timm, UMAP and HDBSCAN: {seconds:.0f} s, {float(accuracy):.1%}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NCDBENCH_CACHE"] = scratch
        command = ["-m", "ncdbench", "discover", "--no-labels", "--views", "0", "--json"]
        seconds, _, result = measure(*command, "--data", folder, "--out", scratch)
        table = pd.read_csv(Path(json.loads(result)["run"]) / "predictions.csv")
    truth = table["image"].str.split("/").str[0].factorize()[0]
    print(f"ncdbench: {seconds:.0f} s, {cluster_accuracy(truth, table['cluster'].to_numpy()):.1%}")


if __name__ == "__main__":
    (plain if sys.argv[2:] else compare)(sys.argv[1])
