"""How much memory and how many processes a run may have, and what it is told when it has more."""

from __future__ import annotations

from typing import NamedTuple

from kuntur.jobs.codes import OUT_OF_SUBCODE, HoldCode
from kuntur.jobs.requests import is_stated
from kuntur.starter.run import Failed, Run

MEMORY_EXCEEDED = OUT_OF_SUBCODE["Memory"]
PROCESSES_EXCEEDED = 120  # HTCondor has no such limit, and its own subcodes end well below


class Limits(NamedTuple):
    """Zero is no limit."""

    memory_mib: int = 0
    processes: int = 0  # threads count too

    def over_memory(self, held_mib: int) -> Failed:
        reason = (
            f"Job has gone over its memory limit of {self.memory_mib} megabytes. Last measured usage: "
            f"{held_mib} megabytes. Consider resubmitting with a higher request_memory."
        )
        return Failed("job", reason, HoldCode.OUT_OF_RESOURCES, MEMORY_EXCEEDED)

    def over_processes(self) -> Failed:
        reason = (
            f"Job has gone over its limit of {self.processes} processes and threads. Start fewer at once, "
            "or raise request_cpus: the limit is at most MAX_PROCESSES_PER_CPU for each core."
        )
        return Failed("job", reason, HoldCode.OUT_OF_RESOURCES, PROCESSES_EXCEEDED)


def limits_of(run: Run) -> Limits:
    return Limits(memory_limit_mib(run), run.settings.processes_per_cpu * cpus_of(run))


def cpus_of(run: Run) -> int:
    return max(1, run.slot.get_int("Cpus", 0) or run.job.get_int("RequestCpus", 1))


def memory_limit_mib(run: Run) -> int:
    """Zero if the job may borrow."""
    job, policy = run.job, run.settings.memory_policy
    is_stated_limit = policy == "stated" and is_stated(job, "RequestMemory")
    if is_stated_limit or policy == "hard" or "RetryRequestMemory" in job or "NextRequestMemory" in job:
        # A job on the access point has no slot.
        return run.slot.get_int("Memory", 0) or max(0, job.get_int("RequestMemory", 0) * is_stated_limit)
    return 0
