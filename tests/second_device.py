"""A stand-in for a GPU: it computes on the CPU, and refuses to mix its tensors with the host's as CUDA does.

It shows where tensors lie. It says nothing of CUDA's kernels, rounding, autocast, memory or speed.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "simulated"
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
TAKE_SCALARS = INDEXING | {"fill_", "masked_fill", "masked_fill_"}  # and every pointwise operation


class OnDevice(torch.Tensor):
    """Claims to lie on the device, and keeps its values in `host`."""

    @staticmethod
    def __new__(cls, host):
        tensor = cls._make_wrapper_subclass(cls, host.shape, host.stride(), dtype=host.dtype, device=f"{NAME}:0")
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})

    def tolist(self):
        return self.host.tolist()

    def __repr__(self):
        return f"OnDevice({self.host})"


class Creation(TorchDispatchMode):
    """Catches the operations that name the device and have no tensor on it yet."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


def check(operation, args, kwargs):
    name = operation.overloadpacket.__name__
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{name}: a host generator for the device")
    if name in ("copy_", "_to_copy") or name.endswith("_like") or name.startswith("new_"):
        return
    if name.startswith("_fused_"):
        for same in zip(*(part for part in args[:4] if isinstance(part, list) and part), strict=True):
            if len({tuple(step for step, size in zip(t.stride(), t.shape, strict=True) if size > 1) for t in same}) > 1:
                raise RuntimeError(f"{name}: a parameter, its gradient and its state differ in layout")
    if name in INDEXING and isinstance(args[0], OnDevice):
        args = args[0], *args[2:]  # the indices may lie on the host
    scalars = name in TAKE_SCALARS or torch.Tag.pointwise in operation.tags
    for tensor in tensors(args, kwargs):
        written = name.endswith("_") and tensor is args[0]
        if not isinstance(tensor, OnDevice) and (tensor.ndim or written or not scalars):
            raise RuntimeError(f"{name}: tensors on both the host and the device")


def tensors(args, kwargs):
    leaves = (leaf for value in (*args, *kwargs.values()) for leaf in (value if isinstance(value, list) else [value]))
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


def convert(value, function):
    if isinstance(value, list | tuple):
        return type(value)(convert(part, function) for part in value)
    return function(value) if isinstance(value, torch.Tensor) else value


def on_host(value):
    return convert(value, lambda tensor: getattr(tensor, "host", tensor))


def compute(operation, args, kwargs):
    from_device = any(isinstance(tensor, OnDevice) for tensor in tensors(args, kwargs))
    to_device = kwargs["device"].type == NAME if kwargs.get("device") else from_device
    if not from_device and not to_device:
        return operation(*args, **kwargs)
    check(operation, args, kwargs)
    named = {key: torch.device("cpu") if key == "device" else on_host(value) for key, value in kwargs.items()}
    result = operation(*on_host(args), **named)
    if operation._schema.is_mutable and result is on_host(args[0]):
        if torch.Tag.inplace_view in operation.tags:  # its shape has changed
            args[0].data = OnDevice(result)
        return args[0]
    return convert(result, OnDevice) if to_device else result


def install():
    """Adds the device for the rest of this process, since PyTorch cannot remove one."""
    _setup_privateuseone_for_python_backend(NAME)
    getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.bfloat16]
    torch._C._set_only_lift_cpu_tensors(True)  # torch.tensor(..., device=) then copies where the mode sees it
    torch.autograd.set_multithreading_enabled(False)
    Creation().__enter__()
