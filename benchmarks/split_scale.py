"""Time and memory of listing and splitting a folder of ImageNet's size, and a tenth of it.

python benchmarks/split_scale.py [IMAGES ...]

The files are empty hard links in a temporary folder, since splitting opens no picture.
"""

import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from ncdbench.splitting.load import draw_variant
from ncdbench.splitting.options import Options
from ncdbench.splitting.sources import resolve

CLASSES = 1000


def build(folder: Path, images: int) -> None:
    for number in range(CLASSES):
        name = f"n{number:08d}"
        (folder / "train" / name).mkdir(parents=True)
        first = folder / "train" / name / f"{name}_0.JPEG"
        first.touch()
        for index in range(1, images // CLASSES):
            os.link(first, f"{folder}/train/{name}/{name}_{index}.JPEG")


def measure(folder: Path) -> str:
    start = time.perf_counter()
    files = sum(len(names) for _, _, names in os.walk(folder))
    walked, processor = time.perf_counter(), time.process_time()
    draw_variant(*resolve(str(folder), None, "gcd", None, False), Options())
    seconds, processor = time.perf_counter() - walked, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"| {files:,} | {walked - start:.1f} s | {seconds:.1f} s | {processor:.1f} s | {peak:.0f} MB |"


def main() -> None:
    print("| images | bare `os.walk` | listing and splitting | of that, processor time | peak memory |")
    for images in map(int, sys.argv[1:] or ["130000", "1300000"]):
        # A fresh process for each size, so that its peak memory is its own.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
            build(Path(folder), images)
            print(pool.submit(measure, Path(folder)).result())


if __name__ == "__main__":
    main()
