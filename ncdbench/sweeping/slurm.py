"""Running each job on Slurm, through submitit."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from ncdbench.config.resolve import build
from ncdbench.console import note
from ncdbench.errors import UserError
from ncdbench.records.folder import RunFolder
from ncdbench.sweeping.job import Entry, Job, Opener
from ncdbench.sweeping.local import attempt
from ncdbench.sweeping.plan import located, table
from ncdbench.sweeping.summary import label
from ncdbench.sweeping.survey import survey
from ncdbench.training.schedule import Count, Size

LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize allows no more


@dataclass(frozen=True)
class Slurm:
    """The keys of `[slurm]`. All but `requeues` are parameters of submitit's SlurmExecutor."""

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    exclude: str | None = None
    time: Size = 240  # minutes
    gpus_per_node: Count = 1
    gres: str | None = None  # replaces gpus_per_node
    cpus_per_task: Size = 8
    mem: str = "32G"
    array_parallelism: Size = 256
    requeues: Count = 20  # after running out of time; a preempted job always returns
    setup: list[str] = field(default_factory=list)
    additional_parameters: dict[str, str | int | bool] = field(default_factory=dict)
    wckey: str | None = None


def read_slurm(*sources: Mapping[str, Any]) -> Slurm:
    """Later sources win."""
    values: dict[str, Any] = {}
    with located("slurm"):
        for source in sources:
            values |= table(source, "slurm", [key.name for key in fields(Slurm)])
        if isinstance(values.get("setup"), str):
            values["setup"] = [values["setup"]]
        if ":" in str(values.get("time")):
            raise UserError(f"time counts minutes, such as 240, not {values['time']}.")
        return build(Slurm, values)


class Requeued:
    """A job's function. It starts again as it is, and its run resumes from the last finished epoch."""

    def __call__(self, job: Job) -> Entry:
        return attempt(job, Opener())

    def checkpoint(self, job: Job) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, job)


def run_on_slurm(jobs: list[Job], slurm: Slurm, name: str) -> list[Entry]:
    """Submits the unfinished jobs and waits for them."""
    try:
        import submitit
    except ImportError as error:
        raise UserError("--launcher slurm needs the extra ncdbench[slurm]: pip install submitit") from error
    logs = Path(jobs[0].options.out).expanduser() / "slurm-logs"
    try:
        executor = submitit.SlurmExecutor(logs, max_num_timeout=slurm.requeues)
    except RuntimeError as error:
        raise UserError(f"{error} Start from a login node, or use --launcher local.") from error
    parameters = asdict(slurm) | {"requeues": None} | ({"gpus_per_node": None} if slurm.gres else {})
    executor.update_parameters(
        job_name=name,
        stderr_to_stdout=True,
        srun_args=[f"--cpus-per-task={slurm.cpus_per_task}"],  # Slurm 22.05 and later do not pass it on to srun
        # Clusters that track these keys refuse submitit's own default.
        **{key: value for key, value in parameters.items() if value or key == "wckey"},
    )
    # Opening a run reads all of its images, so a login node does it only where there may be a result.
    likely = [index for index, job in enumerate(jobs) if _has_namesake(job)]
    found = zip(likely, survey([jobs[index] for index in likely]), strict=True)
    entries = {index: entry for index, entry in found if entry["status"] == "finished"}
    pending = [index for index in range(len(jobs)) if index not in entries]
    submitted = []
    for start in range(0, len(pending), LARGEST_ARRAY):
        try:
            array = [jobs[index] for index in pending[start : start + LARGEST_ARRAY]]
            submitted += executor.map_array(Requeued(), array)
        except submitit.core.utils.FailedJobError as error:
            raise UserError(
                f"Slurm took {len(submitted)} of {len(pending)} runs: {error}\n"
                "Change [slurm] in the plan, or give --slurm KEY=VALUE."
            ) from error
    if submitted:
        note(f"Submitted {len(submitted)} runs, with logs in {logs}. They go on if this command is stopped.")
    for number, (index, queued) in enumerate(zip(pending, submitted, strict=True), 1):
        try:
            entry = queued.result()
        except (submitit.core.utils.UncompletedJobError, OSError):  # killed, cancelled or out of memory
            reason = f"Job {queued.job_id} ended as {queued.state} without a result. See {queued.paths.stdout}"
            entry = jobs[index].entry() | {"status": "failed", "error": reason}
        note(f"[{number}/{len(pending)}] {label(entry)}: {entry['error'] or entry['status']}")
        entries[index] = entry
    return [entries[index] for index in range(len(jobs))]


def _has_namesake(job: Job) -> bool:
    return any(RunFolder.finished_in(runs, job.method) for runs in Path(job.options.out).expanduser().glob("*/"))
