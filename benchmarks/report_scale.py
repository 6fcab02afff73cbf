"""The cost of `report` on 10,000 made-up results, and of drawing `inspect` for 1,000 clusters.

    python benchmarks/report_scale.py [FOLDER]

The files are kept if a folder is given.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ncdbench.records.stages import Result
from ncdbench.reporting.inspected import InspectedRun
from ncdbench.reporting.inspection import write_inspection
from ncdbench.reporting.papers import HEADINGS

COMMAND = "import typer; from ncdbench.cli.report import report; typer.run(report)"
random = np.random.default_rng(0)


def made_up_result(data: str, method: str, variant: int, seed: int) -> dict[str, Any]:
    overrides = {"option": f"choice-{variant}"} if variant else {}
    keys = [*HEADINGS["task-aware"], *HEADINGS["task-agnostic"]]
    return {
        "format": 1,
        "run": f"runs/{data}/{method}-{variant:05x}{seed:05x}",
        "method": method,
        "data": data,
        "setting": "ncd",
        "seed": seed,
        "overrides": overrides,
        "recipe": {"preset": "quick", "backbone": "dinov2-small", "image_size": 112, "views": 4},
        "config": {f"setting_{index}": index / 7 for index in range(40)} | overrides,
        "k": {"classes": 1000, "source": "true"},
        "split": {"base_name": data, "known": 500},
        "digests": {"split": data, "weights": "0" * 64},
        "approximations": ["4 stored views"],
        "command": f"ncdbench discover --data {data} --method {method} --seed {seed}",
        "device": "cpu",
        "seconds": 30,
        "metrics": {key: random.random() for key in keys},
    }


def measure_report(folder: Path) -> None:
    for data, method, variant, seed in itertools.product(range(10), range(20), range(10), range(5)):
        result = made_up_result(f"data{data}", f"method{method}", variant, seed)
        (folder / result["run"]).mkdir(parents=True, exist_ok=True)
        (folder / result["run"] / "result.json").write_text(json.dumps(result, indent=1))
    for format in "table", "md", "csv", "latex", "html":
        out = folder / f"report.{format}"
        before = os.times()
        with out.open("w") as file:
            subprocess.run(
                [sys.executable, "-c", COMMAND, folder / "runs", "--format", format], stdout=file, check=True
            )
        after = os.times()
        seconds = after.children_user + after.children_system - before.children_user - before.children_system
        print(f"report --format {format}: {seconds:.1f} CPU s, {out.stat().st_size / 1e6:.1f} MB")


def measure_inspection(folder: Path, clusters: int = 1000, images: int = 50_000) -> None:
    truth = random.integers(clusters, size=images)
    centres = random.standard_normal((clusters, 384), np.float32)
    features = centres[truth] + random.standard_normal((images, 384), np.float32)
    names = [f"class-{index}" for index in range(clusters)]
    pictures = random.integers(256, size=(100, 24, 24, 3), dtype=np.uint8)
    inspected = InspectedRun(
        result=Result(**made_up_result("data", "method", 0, 0)),
        known_classes=names[: clusters // 2],
        cluster_names=names,
        names=[f"train/{index}.jpg" for index in range(images)],
        clusters=truth,
        confidence=random.random(images),
        thumbnail=lambda index: Image.fromarray(pictures[index % 100]).resize((96, 96)),
        spaces={"final": features / np.linalg.norm(features, axis=1, keepdims=True)},
        known_centres=centres[: clusters // 2],
        truth=truth,
        class_names=names,
        confusion=np.diag(np.bincount(truth)),
    )
    start = time.process_time()
    page = write_inspection(inspected, folder / "inspection")
    seconds = time.process_time() - start
    print(f"inspect, {clusters} clusters: {seconds:.1f} CPU s, {page.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(sys.argv[1] if sys.argv[1:] else scratch)
        measure_report(place)
        measure_inspection(place)
