"""A job's state in a word, and the batch that it belongs to."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.jobs.codes import Status, Universe

STATES = ("idle", "running", "held", "succeeded", "failed", "removed")
# A completed job has succeeded unless it `has_failed`.
STATE_OF_STATUS: dict[int, str] = {
    Status.IDLE: "idle",
    Status.RUNNING: "running",
    Status.TRANSFERRING_OUTPUT: "running",
    Status.SUSPENDED: "running",
    Status.HELD: "held",
    Status.COMPLETED: "succeeded",
    Status.REMOVED: "removed",
}


def is_success(job: ClassAd, exit_code: int | None) -> bool:
    """The one definition of success. A run that a signal ended, or whose end nobody saw, has no exit code."""
    return exit_code == job.get_int("JobSuccessExitCode", 0)


def exit_code_of(job: ClassAd) -> int | None:
    return None if job.get_bool("ExitBySignal", False) else job.get_int("ExitCode")


def has_failed(job: ClassAd) -> bool:
    """Whether its last run has ended, and was no success."""
    if (code := exit_code_of(job)) is None:
        return job.get_bool("ExitBySignal", False) or job.get_int("JobStatus") == Status.COMPLETED
    return not is_success(job, code)


def state_of(job: ClassAd) -> str:
    state = STATE_OF_STATUS.get(job.get_int("JobStatus", 0), "idle")
    return "failed" if state == "succeeded" and has_failed(job) else state


def manages_a_dag(job: ClassAd) -> bool:
    return job.get_int("JobUniverse") == Universe.SCHEDULER and (
        "DAG_NodesTotal" in job or "dagman" in job.get_str("Cmd", "").rpartition("/")[2]
    )


def batch_of(job: ClassAd, cluster: int) -> int:
    """A batch is a cluster, or a DAG with the clusters of its nodes. A sub-DAG is one of its own."""
    dag = job.get_int("DAGManJobId", 0)
    return dag if 0 < dag < cluster and not manages_a_dag(job) else cluster
