"""Several processes: sharing one run under torchrun, and wanting the same run or views."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file
from typer.testing import CliRunner

import ncdbench
from ncdbench.cli import app
from tests.helpers import environment, prepared

# `python -m ncdbench` for each command line in turn, since starting Python and torch costs more than a run.
EACH_COMMAND = """
import json, runpy, sys
for arguments in json.loads(sys.argv[1]):
    sys.argv[1:] = arguments
    try:
        runpy.run_module("ncdbench", run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
"""
# AdamW turns the rounding noise of a near-zero gradient into a full step, so the comparison uses SGD.
SGD = "--set optimizer=sgd --set pretrain_optimizer=sgd --set lr=0.01 --set pretrain_lr=0.01"
SHORT = f"discover --data digits --device cpu --epochs 1 --pretrain-epochs 1 --json {SGD}"
CASES = {
    "sinkhorn": "--method uno --set batch_size=256",
    "relations, uneven batch": "--method ours-class --set batch_size=255",
    "transfer, uneven batch, stored views": "--method ours-akt --set batch_size=255 --backbone VIT --views 2",
    "kept teacher features": "--method crkd --set batch_size=255 --backbone VIT --views 1 --epochs 2",
    "a chosen rate": "--backbone VIT --views 1 --set pretrain_backbone_lr=auto --set batch_size=256",
    "contrastive": "--method simgcd --set batch_size=256",
}


def arguments(case, vit, out):
    return [str(vit) if word == "VIT" else word for word in f"{SHORT} {CASES[case]}".split()] + [
        "--out",
        str(out),
    ]


@pytest.fixture(scope="module")
def shared_runs(small_vit, tmp_path_factory):
    out = tmp_path_factory.mktemp("torchrun")
    (out / "each.py").write_text(EACH_COMMAND)
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    embed = ["embed", "--data", "digits", "--device", "cpu", "--backbone", str(small_vit), "--out", str(out / "f.npz")]
    commands = json.dumps([*(arguments(case, small_vit, out) for case in CASES), embed])
    done = subprocess.run(
        [sys.executable, *torchrun.split(), out / "each.py", commands],
        env=environment(GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo"),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("simgcd on digits") == 1
    printed = json.loads("[" + done.stdout.rpartition("}")[0].replace("}\n{", "},{") + "}" + "]")
    return dict(zip(CASES, printed, strict=True))  # only the first process prints


@pytest.mark.parametrize("case", CASES)
def test_two_processes_train_as_one_does(case, shared_runs, small_vit, tmp_path):
    one, two = (
        json.loads(CliRunner().invoke(app, arguments(case, small_vit, tmp_path)).stdout),
        shared_runs[case],
    )
    assert (one["processes"], two["processes"]) == (1, 2)
    alone, shared = Path(one["run"]), Path(two["run"])
    assert alone.name == shared.name
    pd.testing.assert_frame_equal(pd.read_csv(shared / "history.csv"), pd.read_csv(alone / "history.csv"), rtol=1e-4)
    weights = [load_file(folder / "weights.safetensors") for folder in (shared, alone)]
    torch.testing.assert_close(*weights, rtol=1e-4, atol=1e-5)
    assert two["metrics"] == pytest.approx(one["metrics"], abs=0.005)


def test_two_processes_embed_as_one_does(shared_runs, small_vit, tmp_path):
    alone = ncdbench.embed("digits", backbone=small_vit, device="cpu", out=tmp_path / "f.npz")
    shared = np.load(Path(shared_runs["sinkhorn"]["run"]).parents[1] / "f.npz")
    assert list(shared["names"]) == list(alone["names"])
    np.testing.assert_allclose(shared["features"], alone["features"], atol=0.03)  # one process reads 8-bit views


def test_of_two_processes_one_works_and_the_other_waits(small_vit, tmp_path, monkeypatch):
    """Each first runs a seed of its own, which needs the same views, and then both want the same run."""
    monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / "cache"))
    options = {"backbone": small_vit, "views": 1, "device": "cpu", "epochs": 1, "pretrain_epochs": 0}
    options["validate"] = True  # which leaves half of the images
    run = prepared("digits", "simgcd", **options, out=tmp_path / "runs")
    store = run.inputs.source.store
    plan = tmp_path / "plan.toml"
    plan.write_text(
        'data = "digits"\nmethods = "simgcd"\nout = "runs"\n' + "".join(f'{k} = "{v}"\n' for k, v in options.items())
    )
    logs = [tmp_path / "1.log", tmp_path / "2.log"]

    def until_both_wait_in(folder):
        limit = time.monotonic() + 300  # or a fault would hang the suite
        while not all(f"holds {folder}" in log.read_text() for log in logs):
            is_alive = all(process.poll() is None for process in processes)
            assert is_alive and time.monotonic() < limit, [log.read_text() for log in logs]
            time.sleep(0.05)

    # The test holds both locks until both processes queue for them, so the two always meet.
    with FileLock(run.folder.path / ".lock"):
        with (
            FileLock(store.folder / "lock"),
            logs[0].open("w") as first,
            logs[1].open("w") as second,
        ):
            command = [sys.executable, "-m", "ncdbench", "sweep", plan, "--json", "--seeds"]
            processes = [
                subprocess.Popen([*command, seeds], env=environment(), stdout=subprocess.PIPE, stderr=log)
                for seeds, log in [("1,0", first), ("2,0", second)]
            ]
            until_both_wait_in(store.folder.parent)  # the second may queue behind the first, at the size limit's lock
        until_both_wait_in(run.folder.path)
    outcomes = [json.loads(process.communicate()[0]) for process in processes]

    said = "".join(log.read_text() for log in logs)
    assert [outcome["failed"] for outcome in outcomes] == [0, 0]
    assert said.count("views, 0.00 GB, in") == 1
    assert said.count("seed 0, device cpu") == 1
    assert outcomes[0]["runs"][1] == outcomes[1]["runs"][1]

    monkeypatch.setenv("NCDBENCH_CACHE", str(tmp_path / "undisturbed"))
    alone = ncdbench.discover("digits", "simgcd", **options, out=tmp_path / "alone")
    (records,) = tmp_path.glob("undisturbed/views/*/records")
    assert records.stat().st_size == (store.folder / "records").stat().st_size
    pd.testing.assert_frame_equal(
        *(pd.read_csv(Path(folder) / "history.csv") for folder in (alone["run"], run.folder.path)), rtol=1e-3
    )
