import sys

import pytest

import ncdbench
from ncdbench.models.int8 import int8_trunk


def test_a_run_in_int8_opens_without_onnx_runtime(colours, small, monkeypatch, tmp_path, device):
    if device != "cpu":
        pytest.skip("the 8-bit trunk runs only on a CPU")
    result = ncdbench.discover(colours, **small | {"set": {"precision": "int8"}})
    assert "a trunk in 8-bit integers" in result["approximations"]
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    int8_trunk.cache_clear()
    monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / "empty"))
    assert set(ncdbench.predict(result["run"], colours / "test/b")["name"]) == {"b"}
    assert ncdbench.inspect(result["run"]).is_file()
