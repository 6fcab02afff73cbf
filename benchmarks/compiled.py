"""Whether torch.compile pays for its start: the trunk on a ready batch, and a step of `ours-akt` on stored views."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from itertools import count

import torch

from benchmarks.speed import Bench, OneOutput, image_source
from ncdbench.config.options import RunOptions
from ncdbench.config.presets import QUICK_VIEWS
from ncdbench.inputs.images import ImageSource
from ncdbench.models.views import StoredViews, open_store


def trunk_passes(source: ImageSource, compiled: bool) -> Iterator[object]:
    assert source.backbone.trunk is not None
    trunk, size = source.backbone.trunk.to(source.device), source.backbone.image_size
    pixels = source.backbone.normalise(torch.rand(16, 3, size, size, device=source.device))
    forward = torch.compile(trunk) if compiled else trunk
    return (forward(pixels) for _ in count())


def stored_steps(bench: Bench, compiled: bool) -> Iterator[object]:
    source = bench.source
    store = open_store(source.backbone, bits=8, bf16=False)
    views = StoredViews(
        OneOutput(source.dataset.training.pictures, source.backbone, source.device, False), store, QUICK_VIEWS
    )
    trainer, generator = bench.trainer("akt", views), torch.Generator().manual_seed(0)
    if compiled:  # the tail only: the losses' shapes change with the labelled share of each batch
        trainer.method.encoder.compile()
    trainer.begin_epoch(0)
    next(trainer.batches(0, generator))  # the teacher's features are no part of the compiler's start
    return (trainer.step(batch) for _ in count() for batch in trainer.batches(0, generator))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="birds100")
    parser.add_argument("--backbone", default="dinov2-small")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=128)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NCDBENCH_CACHE"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = scratch
        run = RunOptions(preset="quick", backbone=options.backbone, device=options.device)
        bench = Bench(image_source(options.data, run), options.batch, rounds=7)
        for name, steps, plain, compiled in [
            ("16 views through the trunk", 2, trunk_passes(bench.source, False), trunk_passes(bench.source, True)),
            ("A stored step", 20, stored_steps(bench, False), stored_steps(bench, True)),
        ]:
            start = bench.seconds(compiled.__next__)
            before, after = bench.alternate({"plain": plain, "compiled": compiled}, steps).values()
            verdict = f"pays after {start / (before - after):,.0f}" if after < before else "never pays"
            print(f"{name}: {1e3 * before:.1f} ms, compiled {1e3 * after:.1f} ms after {start:.0f} s; {verdict}")


if __name__ == "__main__":
    main()
