"""The Scheduler and Submitter ads that the schedd sends to its collector."""

from __future__ import annotations

from kuntur.classad import AdText, quote
from kuntur.jobs.codes import Status, Universe
from kuntur.schedd.classes import LOCAL_SUBMITTERS
from kuntur.schedd.model import Counts, no_counts
from kuntur.schedd.queue import Queue
from kuntur.wire.messages.pool import Advertise

DELAY_SECONDS = 0.5  # counts change with every job, and nothing waits for them


class Advertiser:
    def __init__(self, queue: Queue, own_ad: AdText) -> None:
        self.own_ad = own_ad
        self.due: float | None = None
        self._queue = queue

    def start_over(self) -> None:
        self._queue.recounted.update(self._queue.by_submitter)
        self.due = 0.0

    def take_update(self, steady: float) -> Advertise | None:
        queue = self._queue
        if self.due is None and queue.recounted:
            self.due = steady + DELAY_SECONDS
        if self.due is None or steady < self.due:
            return None
        queue.activity.keep(queue.sample(steady))
        ads, gone = [], []
        for name in sorted(queue.recounted - LOCAL_SUBMITTERS):
            if any(counts := queue.by_submitter[name]):
                ads.append(self._submitter_ad(name, counts))
            else:
                del queue.by_submitter[name]
                gone.append(("Submitter", name))
        queue.recounted.clear()
        self.due = None
        return Advertise([self.scheduler_ad(), *ads], gone)

    def scheduler_ad(self) -> AdText:
        queue = self._queue
        local, scheduler = (
            queue.by_submitter.get(u.name) or no_counts() for u in (Universe.LOCAL, Universe.SCHEDULER)
        )
        totals = {
            "TotalJobAds": sum(queue.counts),
            "TotalRunningJobs": _running(queue.counts) - _running(local) - _running(scheduler),
            "TotalIdleJobs": queue.counts[Status.IDLE] - local[Status.IDLE] - scheduler[Status.IDLE],
            "TotalHeldJobs": queue.counts[Status.HELD],
            "TotalRemovedJobs": queue.counts[Status.REMOVED],
            "TotalLocalJobsRunning": _running(local),
            "TotalLocalJobsIdle": local[Status.IDLE],
            "TotalSchedulerJobsRunning": _running(scheduler),
            "TotalSchedulerJobsIdle": scheduler[Status.IDLE],
            "NumUsers": len(queue.by_submitter),
        }
        return self.own_ad | {name: str(total) for name, total in totals.items()}

    def _submitter_ad(self, name: str, counts: Counts) -> AdText:
        own = self.own_ad
        return {key: own[key] for key in ("Machine", "MyAddress", "CondorVersion") if key in own} | {
            "MyType": '"Submitter"',
            "Name": quote(name),
            "ScheddName": own["Name"],
            "RunningJobs": str(_running(counts)),
            "IdleJobs": str(counts[Status.IDLE]),
            "HeldJobs": str(counts[Status.HELD]),
        }


def _running(counts: Counts) -> int:
    return counts[Status.RUNNING] + counts[Status.SUSPENDED]
