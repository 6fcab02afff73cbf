import json
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.cluster import KMeans

import ncdbench
from ncdbench.plugins import METHODS
from ncdbench.training import loop

KILLS_ITSELF = """
import json, os, signal, sys
import ncdbench
from pathlib import Path

write_bytes, calls = Path.write_bytes, []

def torn(path, content):
    write_bytes(path, content)
    calls.append(path)
    if len(calls) == 4:  # the pretraining's checkpoint and weights, then the second epoch
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)

Path.write_bytes = torn
ncdbench.discover(**json.loads(sys.argv[1]))
"""


@pytest.fixture
def interrupt(monkeypatch):
    """Runs `work`, and interrupts it after a checkpoint in a folder whose name starts with `stage`."""

    def run(stage, work):
        save = loop.save_checkpoint

        def save_and_stop(path, *rest):
            save(path, *rest)
            if path.parent.name.startswith(stage):
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(loop, "save_checkpoint", save_and_stop)
            work()

    return run


@pytest.mark.parametrize("method", [entry["name"] for entry in METHODS.listing()])
def test_an_interrupted_run_ends_as_an_unbroken_one(colours, small, method, interrupt, outcome, tmp_path, capsys):
    kind = METHODS.load(method)
    small["set"] |= {"comex": {"queue": 40}, "ncl": {"hard_from": 1}}.get(method, {})
    unbroken = ncdbench.discover(colours, method, **small | {"out": tmp_path / "unbroken"})
    if kind.trains():
        interrupt(method, lambda: ncdbench.discover(colours, method, **small))
        assert not list(small["out"].rglob("result.json"))
    resumed = ncdbench.discover(colours, method, **small)
    assert ("resuming after epoch 1" in capsys.readouterr().err) == kind.trains()
    assert outcome(resumed) == outcome(unbroken)


def test_an_interrupted_choice_of_the_rate_resumes(eight_colours, small, interrupt, outcome, tmp_path, capsys):
    small |= {"pretrain_epochs": 2, "set": small["set"] | {"pretrain_backbone_lr": "auto"}}
    interrupt("pretrain", lambda: ncdbench.discover(eight_colours, **small))
    resumed, unbroken = (ncdbench.discover(eight_colours, **small | {"out": out}) for out in (small["out"], tmp_path))
    assert "Trying the rate 0.001: resuming after epoch 1" in capsys.readouterr().err
    records = (next(Path(each["run"]).parent.glob("pretrain-*/pretrain.json")) for each in (resumed, unbroken))
    first, second = (json.loads(path.read_text())["rate_scores"] for path in records)
    assert first == second and outcome(resumed) == outcome(unbroken)


def test_an_interrupted_pretraining_resumes(colours, small, interrupt, outcome, tmp_path, capsys):
    small["pretrain_epochs"] = 2
    interrupt("pretrain", lambda: ncdbench.discover(colours, "uno", **small))
    resumed = ncdbench.discover(colours, "uno", **small)
    assert "Pretraining: resuming after epoch 1" in capsys.readouterr().err
    assert outcome(resumed) == outcome(ncdbench.discover(colours, "uno", **small | {"out": tmp_path / "other"}))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_while_a_checkpoint_is_written(colours, small, outcome, tmp_path, capsys):
    options = small | {"data": colours, "method": "ours-akt", "epochs": 3}
    command = [sys.executable, "-c", KILLS_ITSELF, json.dumps(options, default=str)]
    assert subprocess.run(command, cwd=Path(ncdbench.__file__).parents[1], capture_output=True).returncode == -9
    resumed = ncdbench.discover(**options)
    assert "resuming after epoch 1" in capsys.readouterr().err
    assert outcome(resumed) == outcome(ncdbench.discover(**options | {"out": tmp_path / "unbroken"}))
    assert not [*tmp_path.rglob("*.partial"), *tmp_path.rglob("checkpoint.*")]


@pytest.mark.parametrize("force", [False, True])
def test_an_interrupted_search_for_the_count_resumes(colours, small, monkeypatch, tmp_path, force):
    tried, stop_after = [], [2]

    def counted(k, **options):
        if len(tried) in stop_after:
            raise KeyboardInterrupt
        tried.append(k)
        return KMeans(k, **options)

    monkeypatch.setattr("ncdbench.clustering.brent.KMeans", counted)
    with pytest.raises(KeyboardInterrupt):
        ncdbench.estimate_k(colours, estimator="brent", **small)
    stop_after.clear()
    resumed = Path(ncdbench.estimate_k(colours, estimator="brent", force=force, **small)["run"])
    in_two_goes = tried.copy()
    tried.clear()
    unbroken = Path(ncdbench.estimate_k(colours, estimator="brent", **small | {"out": tmp_path / "other"})["run"])
    assert in_two_goes == (tried[:2] if force else []) + tried
    assert (resumed / "curve.csv").read_text() == (unbroken / "curve.csv").read_text()
    assert not list(resumed.glob("checkpoint*"))
