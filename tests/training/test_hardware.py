import pytest
import torch

# Imported here, before the `device` fixture puts the device under test in its place.
from ncdbench.training.hardware import choose_device


@pytest.mark.parametrize(("mps", "expected"), [(True, "mps"), (False, "cpu")])
def test_auto_takes_the_cpu_only_without_an_accelerator(monkeypatch, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device("auto").type == expected
