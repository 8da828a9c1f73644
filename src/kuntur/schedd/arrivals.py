"""Placing the many jobs of a submission, or of a recovered queue, without treating each afresh."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice

from kuntur.classad import references
from kuntur.daemon.clock import Now
from kuntur.jobs.codes import Status
from kuntur.schedd.classes import JobClasses
from kuntur.schedd.job_class import RESOURCE_PREFIXES
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.model import Job
from kuntur.schedd.policy import JOB_RULES
from kuntur.submit.cron import FIELDS

JOBS_PER_TURN = 1000
FEWEST_ALIKE = 8  # in a smaller cluster, finding what is alike costs more than it saves
_PLACING = ("JobStatus", "JobPrio", "DeferralTime", "Managed", "IsNoopJob", *FIELDS, *JOB_RULES.values())


class _Model:
    """A waiting job. Those of its cluster that differ in nothing that placing reads wait beside it."""

    def __init__(self, job: Job, read: set[str]) -> None:
        self.job = job
        self._read = read
        self._unread: set[str] = set()

    def stands_for(self, job: Job) -> bool:
        if not self._unread.issuperset(own := job.ad.own):
            if any(name in self._read or name.startswith(RESOURCE_PREFIXES) for name in own):
                return False
            self._unread.update(own)
        return True


class Arrivals:
    def __init__(self, lifecycle: Lifecycle, classes: JobClasses) -> None:
        self._lifecycle, self._classes = lifecycle, classes
        self.waiting: deque[Iterator[Job]] = deque()

    def add(self, jobs: list[Job], now: Now, *, priorities_differ: bool) -> None:
        """A large submission is placed over several turns, its most urgent jobs first."""
        if len(jobs) <= JOBS_PER_TURN:
            self.place(jobs, now)
        elif priorities_differ:
            self.waiting.append(iter(sorted(jobs, key=lambda job: -job.ad.get_int("JobPrio", 0))))
        else:
            self.waiting.append(iter(jobs))

    def advance(self, now: Now) -> None:
        if self.waiting:
            self.place(jobs := list(islice(self.waiting[0], JOBS_PER_TURN)), now)
            if len(jobs) < JOBS_PER_TURN:
                self.waiting.popleft()

    def place(self, jobs: list[Job], now: Now, *, recovered: bool = False) -> None:
        """Any of them may have been placed, changed or removed meanwhile."""
        lifecycle, classes = self._lifecycle, self._classes
        cluster = model = None
        may_find_model = False
        for job in jobs:
            if job.cluster is not cluster:
                cluster, model, may_find_model = job.cluster, None, len(job.cluster.jobs) >= FEWEST_ALIKE
            if job.job_class or not job.queued:
                continue
            if model and job.status == Status.IDLE and not job.run and model.stands_for(job):
                classes.add_beside(job, model.job)
                continue
            if recovered and "DeferralTime" in job.ad:
                lifecycle.place(job, now)
            else:
                lifecycle.schedule(job, now)
            if may_find_model and job.job_class and not job.ad.get_int("NumShadowStarts"):
                model, may_find_model = _model_of(job, lifecycle, classes), False


def _model_of(job: Job, lifecycle: Lifecycle, classes: JobClasses) -> _Model | None:
    if lifecycle.policy.governs(job) or "DeferralTime" in job.ad:
        return None
    placing = references(job.ad, _PLACING)
    model = _Model(job, placing.own | classes.read_for(job))
    return model if not placing.volatile and model.stands_for(job) else None
