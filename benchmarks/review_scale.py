"""How soon the review page starts, and answers each key, in Chromium.

python -m benchmarks.review_scale [PHOTOS [PHOTOS_TO_UPDATE]]    100,000 and 10,000

The pictures are files of 8 x 8 pixels. Their features are generated, in classes of about 100, and stand in for a run's.
A time runs from the key to the page's being drawn again. CPU time is the server's.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from safetensors.torch import save_file
from timm.models.vision_transformer import VisionTransformer

import ncdbench
from ncdbench.curation.opening import open_collection
from ncdbench.data.check import scan_images
from ncdbench.data.table import FileImages
from ncdbench.pipeline.predictions import predictions_table
from ncdbench.records.folder import RunFolder
from ncdbench.records.names import numbered_names
from ncdbench.reviewing.server import Review

WIDTH, CLASS_SIZE, SEEDLINGS, ROUNDS = 384, 100, 30, 7
# Sends the keys at once, as a quick typist would, and waits until the page is idle and painted, or shows a report.
PRESS = """async (keys) => {
  const began = performance.now();
  for (const key of keys) {
    const [ctrlKey, init] = [key.startsWith("^"), { key: key.replace("^", ""), bubbles: true }];
    const field = document.querySelector("#answer");
    if (field && key === "Enter") field.form.requestSubmit();
    else if (field) (field.value += key), field.dispatchEvent(new Event("input"));
    else document.body.dispatchEvent(new KeyboardEvent("keydown", { ...init, ctrlKey }));
  }
  do await new Promise(requestAnimationFrame);
  while (document.body.ariaBusy === "true" && !document.querySelector(".asking:not(.naming)"));
  return performance.now() - began;
}"""


def made_up_run(scratch: Path, photos: int) -> Path:
    """A real run on the first few pictures, which is then given the tables of all."""
    random, data, weights = np.random.default_rng(0), scratch / f"photos-{photos}", scratch / "vit.safetensors"
    names = [f"{number // 1000:03d}/IMG_{number:06d}.bmp" for number in range(photos)]
    save_file(VisionTransformer(16, 8, embed_dim=64, depth=2, num_heads=1).state_dict(), weights)
    for number, name in enumerate(names):
        if number == SEEDLINGS:
            made = ncdbench.discover(data, no_labels=True, backbone=weights, views=0, out=scratch / "runs")
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).save(data / name)

    run, images, rows = RunFolder.open(made["run"]), FileImages(data, names), np.arange(photos)
    groups = numbered_names([], photos // CLASS_SIZE)
    truth = random.integers(0, len(groups), photos)
    features = random.standard_normal((len(groups), WIDTH), np.float32)[truth]
    features += 1.5 * random.standard_normal(features.shape, np.float32)
    clusters = np.where(random.random(photos) < 0.1, random.permutation(truth), truth)
    flags = np.where(random.random(photos) < 0.01, "outlier", "")
    arrays = {
        "features": (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(np.float16),
        "labels": np.full(photos, ""),
        "names": np.array(names),
        "fingerprints": scan_images(images, rows).fingerprints,
        "flags": flags,
        "groups": clusters,
        "group_names": np.array(groups),
    }
    run.write_features(arrays)
    run.write_predictions(predictions_table(images, rows, clusters, random.random(photos), groups, flags))
    run.result.k.classes, run.result.names = len(groups), groups
    run.finish(run.result)
    return run.path


@contextmanager
def opened(page: Page, run: Path) -> Iterator[None]:
    began, cpu = time.monotonic(), time.process_time()
    served = Review(open_collection(run))
    page.goto(served.address)
    page.wait_for_selector("body[aria-busy=false] .tile", timeout=0)
    print(f"{len(served.collection):,} photos")
    print(f"  {'start':22}{time.monotonic() - began:8.1f} s  {time.process_time() - cpu:6.1f} s of CPU")
    yield
    served.stop()


def measure(page: Page, steps: dict[str, list[str]], rounds: int) -> None:
    """Prints the median and the longest of the rounds. "#" in a key stands for the round."""
    times: dict[str, list[tuple[float, float]]] = {title: [] for title in steps}
    for turn in range(rounds):
        for title, keys in steps.items():
            cpu = time.process_time()
            elapsed = page.evaluate(PRESS, [key.replace("#", str(turn)) for key in keys])
            times[title].append((elapsed, 1000 * (time.process_time() - cpu)))
            if page.locator("#toast.error").is_visible():
                raise SystemExit(f"{title}: {page.locator('#toast').inner_text()}")
    for title, measured in times.items():
        wall, used = zip(*measured, strict=True)
        middle = f"{statistics.median(wall):8.0f} ms {statistics.median(used):6.0f} ms of CPU"
        print(f"  {title:22}{middle}   longest {max(wall):.0f} ms")


ACTIONS = {
    "next cluster": ["j"],
    "name": ["n", "c", "#", "Enter"],
    "go to the end": ["End"],
    "junk": ["x"],
    "undo": ["z"],
    "redo": ["y"],
    "not this class": ["r"],
    "move": ["m", "m", "#", "Enter"],
    "split": ["s"],
    "approve all": ["a"],
}
LOOKS = {"flagged": ["3"], "pairs": ["4"], "all photos": ["6"], "last photo": ["End"], "junk among all": ["x"]}


def main(photos: int = 100_000, to_update: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NCDBENCH_CACHE"] = scratch
        large, small = (made_up_run(Path(scratch), count) for count in (photos, to_update))
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            with opened(page, large):
                measure(page, ACTIONS, ROUNDS)
                measure(page, LOOKS | {"first photo": ["Home"]}, ROUNDS)
                measure(page, {"select all": ["^a"], "approve them": ["a"], "undo that": ["z"]}, 1)
            with opened(page, small):
                measure(page, ACTIONS, ROUNDS)
                measure(page, {"update": ["u"]}, 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
