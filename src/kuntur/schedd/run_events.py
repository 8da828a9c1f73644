"""The events of a run's transfers, of its contact with the schedd, and of its machine's errors.

What has been logged is kept in the job's ad, so a repeated report or a restart logs nothing twice.
"""

from __future__ import annotations

from kuntur.classad import AdText
from kuntur.eventlog import Event
from kuntur.schedd.journal import Journal
from kuntur.schedd.model import ACTIVE, Job
from kuntur.schedd.queue import Queue
from kuntur.wire.messages.runs import Ended, Outcome

# In the order in which they happen. A starter's report carries all those that have.
TRANSFER_STAGES = {
    "TransferInStarted": ("input", "started"),
    "TransferInFinished": ("input", "finished"),
    "TransferOutStarted": ("output", "started"),
    "TransferOutFinished": ("output", "finished"),
}
DISCONNECTED_AT = "JobDisconnectedDate"
LINK_CLOSED = "Socket between submit and execute hosts closed unexpectedly"
SCHEDD_RESTARTED = "Local schedd and job shadow died, schedd now running again"


class RunEvents:
    def __init__(self, queue: Queue, journal: Journal) -> None:
        self._queue, self._journal = queue, journal

    def on_report(self, job: Job, attributes: AdText, wall: float) -> None:
        """Call it before the report's attributes go into the ad."""
        if job.status not in ACTIVE or TRANSFER_STAGES.keys().isdisjoint(attributes):
            return
        for name, (direction, stage) in TRANSFER_STAGES.items():
            if name in attributes and job.ad.get_int(name) is None:
                job.ad.set(name, int(wall))
                host = _host(job) if name == "TransferInStarted" else None
                self._record(job, Event.FILE_TRANSFER, wall, direction=direction, stage=stage, host=host)

    def on_ended(self, job: Job, report: Ended, wall: float) -> None:
        """Call it while the job still has its run."""
        if DISCONNECTED_AT in job.ad:
            job.unset(DISCONNECTED_AT)
        if job.status not in ACTIVE:
            return
        self.on_report(job, report.attributes, wall)
        if report.outcome is Outcome.FAILED and (failure := report.failure):
            if failure.phase != "run":  # there, a limit or a policy has stopped it
                codes = {"code": failure.hold_code, "subcode": failure.hold_subcode}
                self._record(job, Event.REMOTE_ERROR, wall, reason=failure.reason, **codes)
        elif report.outcome is Outcome.EVICTED and _is_staging_in(job):
            self._record(job, Event.EVICT, wall, reason=report.reason)

    def on_disconnected(self, job: Job, reason: str, wall: float) -> None:
        if job.status in ACTIVE and not _is_disconnected(job):
            job.ad.set(DISCONNECTED_AT, int(wall))
            self._record(job, Event.DISCONNECT, wall, reason=reason, host=_host(job))

    def on_reconnected(self, job: Job, wall: float) -> None:
        if job.status in ACTIVE and _is_disconnected(job):
            job.unset(DISCONNECTED_AT)
            job.add("NumJobReconnects")
            self._record(job, Event.RECONNECT, wall, host=_host(job))

    def on_lost(self, job: Job, wall: float, *, lease_ended: bool) -> None:
        assert job.run is not None
        reason = "Job not found at execution machine"
        if lease_ended:
            self.on_disconnected(job, "No word from the execute host", wall)
            reason = f"Job disconnected too long: JobLeaseDuration ({job.run.lease:.0f} seconds) expired"
        if job.status in ACTIVE and _is_disconnected(job):
            self._record(job, Event.RECONNECT_FAILED, wall, reason=reason)

    def _record(self, job: Job, event: Event, wall: float, **details: object) -> None:
        self._queue.touch(job)
        self._journal.record(job, event, wall, **details)


def _is_disconnected(job: Job) -> bool:
    return job.ad.get_int(DISCONNECTED_AT) is not None


def _is_staging_in(job: Job) -> bool:
    """Readers of its log take it to be on a slot, though its program has not started."""
    return job.run is not None and not job.run.started and job.ad.get_int("TransferInStarted") is not None


def _host(job: Job) -> str:
    assert job.run is not None
    return f"<{job.run.startd}>"
