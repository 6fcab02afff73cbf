"""A newcomer's first commands, each in a process of its own. CI runs this file on macOS and Windows too."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

NCDBENCH = [sys.executable, "-m", "ncdbench"]


def ncdbench(*arguments):
    done = subprocess.run([*NCDBENCH, *map(str, arguments)], capture_output=True, encoding="utf-8", errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def run(paint, vit_file, tmp_path_factory):
    home = tmp_path_factory.mktemp("first") / "Zoë's photos"
    photos = paint(home / "pile", {"labelled/red": 6, "unlabelled/green": 10, "unlabelled/blue": 10}, noise=0.15)
    options = "--backbone", vit_file, "--k", 3, "--epochs", 1, "--pretrain-epochs", 1, "--device", "cpu", "--json"
    return Path(json.loads(ncdbench("discover", "--data", photos, "--out", home / "runs", *options))["run"])


def test_discover_tells_the_colours_apart(run):
    with (run / "predictions.csv").open(encoding="utf-8-sig") as file:
        found = {(row["image"].split("/")[1], row["name"]) for row in csv.DictReader(file)}
    assert len(found) == len({name for _, name in found}) == 2


def test_the_page_is_served_with_scripts_that_a_browser_will_run(run):
    fetch = build_opener(ProxyHandler({})).open
    with subprocess.Popen([*NCDBENCH, "review", run, "--no-browser"], stdout=subprocess.PIPE) as server:
        try:
            address = re.search(rb"http://\S+", server.stdout.readline())[0].decode()
            with fetch(address, timeout=60) as page:
                script = re.search(r'<script[^>]* src="([^"]+)"', page.read().decode())[1]
            with fetch(address + script, timeout=60) as answer:
                assert answer.headers.get_content_type() == "text/javascript"
        finally:
            server.kill()


def test_an_export_holds_each_photo_under_its_name_and_can_be_replaced(run, tmp_path):
    for _ in range(2):
        ncdbench("export", run, "--to", tmp_path, "--as", "copies")
    sizes = {folder.name: len(list(folder.iterdir())) for folder in tmp_path.iterdir() if folder.is_dir()}
    assert sizes.pop("red") == 6 and list(sizes.values()) == [10, 10]
