"""Small readings of a job's ad."""

from __future__ import annotations

from kuntur.classad import ClassAd
from kuntur.jobs.codes import Universe


def job_id(job: ClassAd) -> tuple[int, int]:
    return job.get_int("ClusterId", 0), job.get_int("ProcId", 0)


def needs_a_slot(job: ClassAd) -> bool:
    return job.get_int("JobUniverse", 0) not in (Universe.SCHEDULER, Universe.GRID, Universe.LOCAL)
