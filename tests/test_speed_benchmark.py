"""That the benchmark compares like with like and adds up. No time is asserted."""

import torch

from benchmarks import baseline
from benchmarks.speed import Bench, image_source, whole_run
from ncdbench.config.options import RunOptions
from ncdbench.training.data import Batch


def test_the_baseline_and_the_product_compute_the_same_losses(colours, vit_file):
    source = image_source(colours, RunOptions(backbone=vit_file, device="cpu"))
    bench, backbone = Bench(source, batch=8, rounds=1), source.backbone
    pixels = torch.randn(16, 3, 16, 16, generator=torch.Generator().manual_seed(0))

    def losses(name, new_encoder, inputs):
        torch.manual_seed(0)
        batch = Batch(torch.arange(8), torch.tensor([0, 1, 2, 0]), 0, 0.0, [inputs])
        return bench.method(name, new_encoder).train().loss(batch)

    for name in ("akt", "uno"):
        published = losses(name, lambda: baseline.whole_network(backbone), pixels)
        ours = losses(name, backbone.new_tail, backbone.trunk(pixels))
        torch.testing.assert_close(ours, published, atol=1e-4, rtol=1e-4)


def test_a_whole_run_sums_the_stages_that_the_benchmark_times(colours, vit_file, tmp_path, monkeypatch):
    monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / "cache"))  # the benchmark pads its store with copies
    source = image_source(colours, RunOptions(backbone=vit_file, device="cpu"))
    bench = Bench(source, batch=8, rounds=1)
    second_each = dict.fromkeys(bench.exact() | bench.stored(8, tmp_path), 1.0)
    # 20 epochs of 3 steps and 100 of 12; only ncdbench is charged a checkpoint for each epoch.
    assert whole_run(second_each, "published", labelled=25, images=100, batch=8) == 1260
    assert whole_run(second_each, "stored", labelled=25, images=100, batch=8) == 1380
