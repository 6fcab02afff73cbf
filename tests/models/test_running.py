from pathlib import Path

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch.profiler import profile

import ncdbench
from ncdbench import products
from ncdbench.models import running
from ncdbench.models.vit import ClassTokenTail, Trunk


@pytest.fixture
def onednn(monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    monkeypatch.setattr(products, "prefers_onednn", lambda: True)
    monkeypatch.setattr(products, "LEAST_PRODUCT", 1)


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        pytest.param({"sse4a", "avx512_f", "avx_vnni", "avx512_vp2intersect"}, True, id="Zen 5"),
        pytest.param({"sse4a", "avx512_f"}, False, id="Zen 4"),
        pytest.param({"sse4a"}, False, id="Zen 3"),
        pytest.param({"avx512_f", "avx_vnni"}, False, id="Sapphire Rapids"),
        pytest.param({"avx512_f", "avx512_vp2intersect"}, False, id="Tiger Lake"),
        pytest.param({"neon"}, False, id="Arm"),
    ],
)
def test_only_zen5_leaves_mkl(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(capabilities, True))
    for library in torch.backends.mkl, torch.backends.mkldnn:
        monkeypatch.setattr(library, "is_available", lambda: True)
    assert products.prefers_onednn() == expected


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("trains", [(0, 1, 2), (0,), (1,), (0, 2)], ids=["all", "input", "weight", "bias"])
def test_onednn_computes_a_linear_layer_and_its_gradients(onednn, has_bias, trains):
    generator = torch.Generator().manual_seed(0)
    shapes = [(7, 3, 20), (9, 20), (9,)][: 2 + has_bias]
    parts = [torch.randn(shape, generator=generator).requires_grad_(i in trains) for i, shape in enumerate(shapes)]

    def values(inputs, *rest):
        outputs = F.linear(inputs.transpose(0, 1), *rest).relu_()
        return outputs.float(), *torch.autograd.grad(outputs.square().sum(), [p for p in parts if p.requires_grad])

    with profile() as seen, running.fast_products(torch.device("cpu"), tf32=False):
        found = values(*parts)
    torch.testing.assert_close(found, values(*(part.double() for part in parts)), atol=1e-4, rtol=1e-5)
    names = {event.name for event in seen.events()}
    assert {"aten::mkldnn_linear", "aten::mkldnn_linear_backward"} <= names and not {"aten::mm", "aten::addmm"} & names


@pytest.mark.parametrize(("rows", "others"), [(1, 1), (4, 6), (11, 29), (3, 50)])
def test_tiles_cover_a_product_of_any_shape(onednn, monkeypatch, rows, others):
    for name, value in {"LEAST_TILED": 1, "TILE_ROWS": 4, "TILE_ENTRIES": 24}.items():
        monkeypatch.setattr(products, name, value)
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(5, count, generator=generator).T for count in (rows, others))
    with profile() as seen:
        found = products.dot_products(left, right, torch.full((rows, others), torch.nan))
    torch.testing.assert_close(found, (left.double() @ right.double().T).float())
    assert "aten::mkldnn_linear" in {event.name for event in seen.events()}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_run_through_onednn_repeats_itself_and_differs_only_by_rounding(
    colours, small, onednn, monkeypatch, tmp_path, precision
):
    def losses(name):
        options = small | {"views": "fresh", "device": "cpu", "out": tmp_path / name}
        options["set"] = small["set"] | {"hidden": 16, "precision": precision}
        return pd.read_csv(Path(ncdbench.discover(colours, "debgcd", **options)["run"]) / "history.csv")["loss"]

    first, second = losses("first"), losses("second")
    monkeypatch.setattr(products, "prefers_onednn", lambda: False)
    assert first.tolist() == second.tolist() == pytest.approx(losses("mkl").tolist(), rel=1e-3)


@pytest.mark.parametrize(("tf32", "expected"), [(True, "tf32"), (False, "ieee")])
def test_cuda_rounds_only_as_it_is_told_and_only_meanwhile(tf32, expected):
    def now():
        return torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision

    before = now()
    with running.fast_products(torch.device("cuda"), tf32=tf32):
        assert now() == (expected, expected)
    assert now() == before


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("CUDA"), RuntimeError("MPS backend out of memory")])
def test_blocks_shrink_until_they_fit(colours, small, monkeypatch, tmp_path, error):
    def predictions(name):
        monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / name))
        result = ncdbench.discover(colours, "kmeans", **small | {"out": tmp_path / name})
        return pd.read_csv(Path(result["run"]) / "predictions.csv")

    def cramped(forward):
        def run(self, inputs):
            if len(inputs) > most:
                raise error
            return forward(self, inputs)

        return run

    roomy, most = predictions("roomy"), 5
    for network in Trunk, ClassTokenTail:
        monkeypatch.setattr(network, "forward", cramped(network.forward))
    pd.testing.assert_frame_equal(predictions("cramped"), roomy, atol=0.01)
    most = 0
    with pytest.raises(ncdbench.TrainingError, match="run out of memory"):
        predictions("full")
