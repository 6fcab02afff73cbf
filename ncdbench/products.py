"""Products of fp32 matrices on a CPU, through the faster of the two libraries that PyTorch ships."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

LEAST_PRODUCT = 2**23  # multiplications; below it, oneDNN's copies and set-up outweigh its speed
LEAST_TILED = 2**28  # the same for a search, whose shapes seldom repeat, so that each needs a set-up of its own
TILE_ROWS, TILE_ENTRIES = 256, 2**16  # a larger result takes fresh memory each time, which halves the speed


def prefers_onednn() -> bool:
    """PyTorch's own products come from Intel's MKL, which leaves AVX-512 unused on AMD's processors.

    That costs half of the speed from Zen 5 on, whose units are as wide as the instructions. Before it, MKL is as
    fast. The processor decides, and never a timing, so that a seed gives the same run every time.
    """
    has = torch.cpu.get_capabilities()
    # Only AMD has SSE4a, and of its processors Zen 5 was the first with AVX-VNNI and VP2INTERSECT.
    is_zen5 = has.get("sse4a") and has.get("avx512_f") and (has.get("avx_vnni") or has.get("avx512_vp2intersect"))
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return bool(is_zen5 and has_both and torch.backends.mkldnn.enabled)


class OneDnnProducts(TorchFunctionMode):
    """Hands linear layers their input in oneDNN's layout, and PyTorch then uses oneDNN for their gradients too."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is F.linear and not kwargs and _is_large_fp32(*args[:2]):
            inputs, *rest = args
            return F.linear(inputs.flatten(0, -2).to_mkldnn(), *rest).to_dense().unflatten(0, inputs.shape[:-1])
        return function(*args, **kwargs or {})


def _is_large_fp32(inputs: Tensor, weight: Tensor) -> bool:
    is_fp32 = inputs.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_fp32 and inputs.ndim >= weight.ndim == 2 and inputs.numel() * len(weight) >= LEAST_PRODUCT


def dot_products(rows: Tensor, others: Tensor, out: Tensor) -> Tensor:
    """Writes `rows @ others.T` into `out`."""
    is_large_fp32 = rows.is_cpu and rows.dtype == torch.float32 and rows.numel() * len(others) >= LEAST_TILED
    if not (is_large_fp32 and prefers_onednn()):
        return torch.mm(rows, others.T, out=out)
    for some, strip in zip(rows.split(TILE_ROWS), out.split(TILE_ROWS), strict=True):
        converted, width = some.to_mkldnn(), TILE_ENTRIES // len(some)
        for part, tile in zip(others.split(width), strip.split(width, 1), strict=True):
            tile.copy_(F.linear(converted, part).to_dense())
    return out
