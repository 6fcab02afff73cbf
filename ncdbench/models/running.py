"""Running a network as fast as its device allows, and within the device's memory."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from ncdbench import products


@contextmanager
def _cuda_products(precision: str) -> Iterator[None]:
    """Left alone, PyTorch would take TF32 for convolutions, and never for other products."""
    matrices: Any = torch.backends.cuda.matmul
    convolutions: Any = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before = matrices.fp32_precision, convolutions.fp32_precision
    matrices.fp32_precision = convolutions.fp32_precision = precision
    try:
        yield
    finally:
        matrices.fp32_precision, convolutions.fp32_precision = before


def fast_products(device: torch.device, *, tf32: bool) -> AbstractContextManager[Any]:
    """For networks only: the distances of a clustering need all their bits."""
    if device.type == "cuda":
        return _cuda_products("tf32" if tf32 else "ieee")
    return products.OneDnnProducts() if device.type == "cpu" and products.prefers_onednn() else nullcontext()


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
