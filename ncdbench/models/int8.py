"""The frozen trunk in 8-bit integers, through ONNX Runtime."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from ncdbench.errors import UserError
from ncdbench.models.onnx_runtime import quiet_runtime, save_as_onnx


def has_int8(device: torch.device) -> bool:
    """Whether it can run: on a CPU, with the extra installed."""
    return device.type == "cpu" and all(find_spec(name) for name in ("onnx", "onnxruntime"))


class Int8Trunk:
    """Weights have a scale for each output channel, and activations one for each view and layer."""

    def __init__(self, trunk: nn.Module, size: int) -> None:
        try:
            onnxruntime = quiet_runtime()
            from onnxruntime.quantization import quantize_dynamic
        except ImportError as error:
            raise UserError("precision=int8 needs ONNX Runtime: pip install 'ncdbench[int8]'") from error
        # The quantiser logs advice that changes nothing here, and would set up the caller's root logger to do so.
        logging.root.addHandler(silence := logging.NullHandler())
        try:
            with TemporaryDirectory() as scratch:
                exported, path = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
                save_as_onnx(trunk, exported, torch.zeros(1, 3, size, size))
                # Without VNNI, the sums of products of full 8-bit weights saturate.
                narrow = not (torch.cpu._is_vnni_supported() or torch.backends.cpu.get_cpu_capability() == "DEFAULT")
                quantize_dynamic(exported, path, ["MatMul", "Gemm"], per_channel=True, reduce_range=narrow)
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = 1  # one view is too small to share, so each core takes its own
                self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        finally:
            logging.root.removeHandler(silence)

    def __call__(self, pixels: Tensor) -> Tensor:
        """One view at a time, so that its scales, and so its output, do not depend on the others."""
        name = self.session.get_inputs()[0].name

        def run(view: Tensor) -> Tensor:
            return torch.from_numpy(self.session.run(None, {name: view.numpy()})[0])

        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            return torch.cat(list(threads.map(run, pixels.contiguous().split(1))))


int8_trunk = lru_cache(maxsize=1)(Int8Trunk)
