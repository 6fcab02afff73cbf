"""The Slurm launcher, on submitit's local executor and on a stand-in for sbatch."""

import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

import ncdbench
from ncdbench.errors import UserError

submitit = pytest.importorskip("submitit")

PLAN = 'data = "digits"\nmethods = "simgcd"\nepochs = 6\npretrain_epochs = 0\n'


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """A PATH with nothing on it, so that no test reaches a real cluster."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


def test_an_interrupted_job_is_requeued_and_resumes(write_plan, tmp_path, monkeypatch):
    submitted = []

    class Interrupting(submitit.LocalExecutor):
        def map_array(self, *arguments):
            self.update_parameters(timeout_min=10)
            (job,) = super().map_array(*arguments)
            submitted.append(job)
            while not job.done() and not any(tmp_path.glob("runs/*/simgcd-*/checkpoint.safetensors")):
                time.sleep(0.01)
            assert any(tmp_path.glob("runs/*/simgcd-*/checkpoint.safetensors"))
            # The executor's controller has one child, the job, which gets the signal that Slurm would send.
            (task,) = psutil.Process(int(job.job_id)).children()
            task.send_signal(signal.SIGUSR2)
            return [job]

    monkeypatch.setattr(submitit, "SlurmExecutor", Interrupting)
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    plan = write_plan(PLAN)
    (requeued,) = ncdbench.sweep(plan, launcher="slurm")["runs"]
    assert requeued["status"] == "ran"
    log = submitted[0].stdout()
    assert "Requeued job" in log
    assert "simgcd: resuming after epoch" in log

    (unbroken,) = ncdbench.sweep(plan, out=tmp_path / "unbroken")["runs"]
    for name in "history.csv", "predictions.csv":
        assert (Path(requeued["run"]) / name).read_text() == (Path(unbroken["run"]) / name).read_text()

    assert ncdbench.sweep(plan, launcher="slurm")["runs"][0]["status"] == "finished"
    assert len(submitted) == 1


def test_a_job_that_dies_is_a_failed_run(write_plan, monkeypatch):
    class Dying(submitit.LocalExecutor):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options, python="false")

    monkeypatch.setattr(submitit, "SlurmExecutor", Dying)
    monkeypatch.setattr(submitit.Job, "_results_timeout_s", 0)
    outcome = ncdbench.sweep(write_plan(PLAN), launcher="slurm", seeds=[0, 1])
    assert outcome["failed"] == 2
    assert all("without a result. See" in run["error"] for run in outcome["runs"])


def test_sbatch_gets_the_parameters_of_plan_and_options(write_plan, commands, tmp_path):
    (commands / "srun").touch(0o755)
    (commands / "sbatch").touch(0o755)
    (commands / "sbatch").write_text('#!/bin/sh\n/bin/cat "$1" > "$0.script"\necho "no such partition" >&2\nexit 1\n')
    plan = write_plan(f'{PLAN}seeds = [0, 1, 2]\n[slurm]\npartition = "a"\ntime = 90\nsetup = "module load x"')
    with pytest.raises(UserError, match="(?s)Slurm took 0 of 3 runs.*no such partition"):
        ncdbench.sweep(plan, launcher="slurm", slurm={"partition": "b", "gres": "gpu:a100:1"})
    lines = (commands / "sbatch.script").read_text().splitlines()
    for option in "partition=b", "time=90", "gres=gpu:a100:1", "array=0-2%3", "signal=USR2@90", "mem=32G":
        assert f"#SBATCH --{option}" in lines
    assert "module load x" in lines
    assert not any("gpus-per-node" in line or "wckey" in line for line in lines)
    assert any(line.startswith("srun") and "--cpus-per-task=8" in line for line in lines)


def test_without_slurm_or_submitit_the_fix_is_named(write_plan, commands, monkeypatch):
    with pytest.raises(UserError, match="--launcher local"):
        ncdbench.sweep(write_plan(PLAN), launcher="slurm")
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(UserError, match=r"ncdbench\[slurm\]"):
        ncdbench.sweep(write_plan(PLAN), launcher="slurm")
