"""MKL against oneDNN for the fp32 products of the trunk and of a step of debgcd, whichever this processor is given.

python -m benchmarks.products DATA [BACKBONE...]
"""

import sys
import time
from collections.abc import Callable
from unittest.mock import patch

import torch

from ncdbench import products
from ncdbench.config.options import DiscoverOptions
from ncdbench.pipeline.discover import prepare
from ncdbench.pipeline.fit import new_method
from ncdbench.training.data import Batch, TrainingSet
from ncdbench.training.loop import Trainer

VIEWS, BATCH, ROUNDS = 16, 128, 5


def compare(title: str, work: Callable[[], object]) -> None:
    """Of processor time, the best of several turns each."""
    best = {False: float("inf"), True: float("inf")}
    for onednn in [False, True] * ROUNDS:
        with patch.object(products, "prefers_onednn", return_value=onednn):
            began = time.process_time()
            work()
            best[onednn] = min(best[onednn], time.process_time() - began)
    print(f"{title}: MKL {best[False]:.3f} s, oneDNN {best[True]:.3f} s, {best[False] / best[True]:.2f}x")


def measure(data: str, backbone: str) -> None:
    run = prepare(
        DiscoverOptions(data, "debgcd", backbone=backbone, views="fresh", set={"precision": "fp32"}, device="cpu")
    )
    views, known = run.inputs.source.views(), len(run.inputs.dataset.known_classes)
    crops = views.load(torch.arange(VIEWS // 2), torch.rand(2, VIEWS // 2, 1))
    compare(f"{backbone}, the trunk on {VIEWS} views", lambda: views.inputs(crops))
    inputs = views.inputs(crops)[0].repeat(2 * BATCH // VIEWS, 1, 1)
    batch = Batch(torch.arange(BATCH), torch.arange(BATCH // 2) % known, 0, 0.0, [inputs])
    method = new_method(run, run.config, 2 * known, None)
    trainer = Trainer(method, TrainingSet(run.inputs.dataset.labels, views), run.config.schedule)
    compare(f"{backbone}, a step of debgcd without the trunk", lambda: trainer.step(batch))


if __name__ == "__main__":
    print("This processor takes", "oneDNN." if products.prefers_onednn() else "MKL.")
    for each in sys.argv[2:] or ["dinov2-small", "dino-vitb16"]:
        measure(sys.argv[1], each)
