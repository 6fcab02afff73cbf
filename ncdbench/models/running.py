"""Running a network as fast as its device allows, and within the device's memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

LEAST_PRODUCT = 2**23  # multiplications; below it, oneDNN's copies and set-up outweigh its speed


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


@contextmanager
def _cuda_products(precision: str) -> Iterator[None]:
    """Left alone, PyTorch would take TF32 for convolutions, and never for other products."""
    products: Any = torch.backends.cuda.matmul
    convolutions: Any = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before = products.fp32_precision, convolutions.fp32_precision
    products.fp32_precision = convolutions.fp32_precision = precision
    try:
        yield
    finally:
        products.fp32_precision, convolutions.fp32_precision = before


def fast_products(device: torch.device, *, tf32: bool) -> AbstractContextManager[Any]:
    """For networks only: the distances of a clustering need all their bits."""
    if device.type == "cuda":
        return _cuda_products("tf32" if tf32 else "ieee")
    return OneDnnProducts() if device.type == "cpu" and prefers_onednn() else nullcontext()


def spare_bytes(device: torch.device) -> int:
    """What a GPU can give to inputs that stay on it. A quarter of its memory is left for the networks."""
    if device.type != "cuda":
        return 0
    torch.cuda.empty_cache()
    free, total = torch.cuda.mem_get_info(device)
    return free - total // 4


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def within_memory(network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`network(inputs)`, in halves for as long as the device's memory runs out. No row may affect another."""
    try:
        return network(inputs)
    except RuntimeError as error:
        if len(inputs) < 2 or not is_out_of_memory(error):
            raise
    # Out here, since the error holds the tensors of the try that failed.
    return torch.cat([within_memory(network, half) for half in inputs.chunk(2)])


def one_ahead(load: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Yields (job, load(job)), while a thread loads the next."""
    with ThreadPoolExecutor(1) as thread:
        waiting = []
        for job in jobs:
            waiting.append((job, thread.submit(load, job)))
            if len(waiting) > 1:
                done, future = waiting.pop(0)
                yield done, future.result()
        for done, future in waiting:
            yield done, future.result()


def pinned(tensor: Tensor, device: torch.device) -> Tensor:
    """A GPU fetches pinned memory by itself, while the host goes on."""
    return tensor.pin_memory() if device.type == "cuda" else tensor


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Only CUDA's copies do not block, since MPS may read the source of such a copy after it has been freed."""
    return pinned(tensor, device).to(device, non_blocking=device.type == "cuda") if tensor.is_cpu else tensor
