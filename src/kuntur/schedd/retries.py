"""A job that has failed waits for another machine, for as long as that is worth while.

The machines are listed in FailedOnStartds, the latest last. The negotiator passes over as many of them
as still leaves the job somewhere to run.
"""

from __future__ import annotations

import heapq
from collections import OrderedDict
from itertools import count

from kuntur.jobs.codes import Status
from kuntur.schedd.blame import MAX_MACHINES_PER_JOB, Blames, recall, task_of
from kuntur.schedd.model import Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.records import FAILED_ON, failed_on

SHORT_WAIT_SECONDS = 10.0
LONG_WAIT_SECONDS = 1200.0


class Retries:
    def __init__(self, queue: Queue) -> None:
        self.blames = Blames()
        self._queue = queue
        self._nodes: OrderedDict[str, list[str]] = OrderedDict()  # where DAG nodes have failed
        self._waiting_since: dict[Job, float] = {}
        self._looks: list[tuple[float, int, float, Job]] = []  # by steady time, with the start of the wait
        self._numbers = count()

    @property
    def due(self) -> float | None:
        return self._looks[0][0] if self._looks else None

    def avoid(self, job: Job, startd: str) -> None:
        """For a job that may run again, itself or as its node's next try."""
        machines = [*(name for name in failed_on(job.ad) if name != startd), startd][-MAX_MACHINES_PER_JOB:]
        job.ad.set(FAILED_ON, [*machines])
        self._waiting_since.pop(job, None)
        if "DAGNodeName" in job.ad:
            recall(self._nodes, task_of(job), [])[:] = machines

    def inherit(self, job: Job) -> None:
        """A node's retry avoids the machines of its earlier tries."""
        if self._nodes and "DAGNodeName" in job.ad and (machines := self._nodes.pop(task_of(job), None)):
            job.ad.set(FAILED_ON, [*machines])
            self._queue.touch(job)

    def on_waiting(self, job: Job, steady: float) -> None:
        if FAILED_ON in job.ad and job not in self._waiting_since:
            self._waiting_since[job] = steady
            self._look_at(steady + SHORT_WAIT_SECONDS, job)

    def take_impatient(self, steady: float) -> Job | None:
        """A job that from now on takes any machine."""
        while self._looks and self._looks[0][0] <= steady:
            _, _, since, job = heapq.heappop(self._looks)
            if self._waiting_since.get(job) != since:
                continue
            machines = failed_on(job.ad) if job.job_class else []
            if machines and not self._may_return(job, machines, steady - since):
                self._look_at(steady + LONG_WAIT_SECONDS, job)
                continue
            del self._waiting_since[job]
            if machines:
                job.retire_attribute(FAILED_ON)
                self._queue.touch(job)
                return job
        return None

    def _may_return(self, job: Job, machines: list[str], waited: float) -> bool:
        ad, blames, last = job.ad, self.blames, machines[-1]
        if waited >= LONG_WAIT_SECONDS:
            # While its user's jobs run, its turn will come.
            return blames.is_sound(job, last) or not self._queue.by_submitter[job.submitter][Status.RUNNING]
        if len(machines) > 1 or "NumFailedTries" in ad:
            return False
        runs = ad.get_int("NumJobCompletions", 0)
        if not runs and ad.get_int("NumFullDisks", 0):
            return True  # that machine takes no job until it has room
        has_a_run_to_spare = runs == 1 < ad.get_int("JobMaxRetries", 0)
        return has_a_run_to_spare and blames.failures_in_a_row(job, last) <= 1

    def _look_at(self, steady: float, job: Job) -> None:
        heapq.heappush(self._looks, (steady, next(self._numbers), self._waiting_since[job], job))
