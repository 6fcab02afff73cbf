import pytest
import torch

import ncdbench

# Imported here, before the `device` fixture puts the device under test in its place.
from ncdbench.training.hardware import choose_device


@pytest.mark.parametrize(("mps", "expected"), [(True, "mps"), (False, "cpu")])
def test_auto_takes_the_cpu_only_without_an_accelerator(monkeypatch, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device("auto").type == expected


def test_auto_passes_over_a_gpu_that_torch_has_no_kernel_for(monkeypatch, capsys):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand more")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", refuse)
    assert choose_device("auto").type == "cpu" and "no kernel image" in capsys.readouterr().err
    with pytest.raises(ncdbench.UserError, match="pytorch.org"):
        choose_device("cuda")


@pytest.mark.parametrize("driver", ["nvidia-smi", None])
def test_a_torch_without_cuda_is_named_where_there_is_a_driver(monkeypatch, capsys, driver):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr("shutil.which", lambda _: driver)
    choose_device("auto")
    assert ("built without CUDA" in capsys.readouterr().err) == bool(driver)


def test_a_full_device_ends_in_advice(colours, small, monkeypatch):
    def overflow(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr("ncdbench.pipeline.fit.train", overflow)
    with pytest.raises(ncdbench.TrainingError, match="batch_size"):
        ncdbench.discover(colours, "simgcd", **small)
