"""The trunk's speed on a CPU in each precision, and how far its features move.

python -m benchmarks.precision DATA [BACKBONE...]
"""

import sys
import time

import numpy as np
import torch

from benchmarks.speed import image_source
from ncdbench.config.options import RunOptions
from ncdbench.inputs.viewing import Viewer
from ncdbench.training import hardware

IMAGES, ROUNDS = 24, 3


def compare(data: str, backbone: str) -> None:
    source = image_source(data, RunOptions(preset="quick", backbone=backbone, device="cpu"))
    pictures = source.dataset.training.pictures.some(np.arange(IMAGES))
    names = ["fp32", "int8", *(["bf16"] if hardware.has_bf16(source.device) else [])]
    viewers = {name: Viewer(source.backbone, source.device, None, name) for name in names}
    features = {name: viewer.features(pictures)[:, 0] for name, viewer in viewers.items()}  # also warms them up
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(ROUNDS):
        for name, viewer in viewers.items():
            began = time.perf_counter()
            viewer.features(pictures)
            seconds[name].append(time.perf_counter() - began)
    for name in names:
        own, cosine = np.median(seconds[name]), torch.cosine_similarity(features[name], features["fp32"]).mean()
        speed = f"{1e3 * own / IMAGES:.0f} ms a view, {np.median(seconds['fp32']) / own:.2f}x"
        print(f"{backbone} {name}: {speed}, cosine {cosine:.4f}")


if __name__ == "__main__":
    for each in sys.argv[2:] or ["dinov2-small", "dino-vitb16"]:
        compare(sys.argv[1], each)
