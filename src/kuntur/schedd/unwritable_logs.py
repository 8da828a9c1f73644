"""What becomes of jobs while their event log cannot be written, and when it can be again."""

from __future__ import annotations

from kuntur.daemon.clock import Now
from kuntur.eventlog.events import LOG_PROBLEM
from kuntur.jobs.codes import HoldCode, Status
from kuntur.schedd.effects import LogFile
from kuntur.schedd.journal import PATH_ERRORS, Journal, has_spooled_files
from kuntur.schedd.lifecycle import Lifecycle
from kuntur.schedd.model import FINISHED, Job
from kuntur.schedd.queue import Queue
from kuntur.schedd.records import MAX_REASON_CHARACTERS

MAX_WAITING_PER_JOB = 10_000


class UnwritableLogs:
    def __init__(self, queue: Queue, journal: Journal, lifecycle: Lifecycle) -> None:
        self._queue, self._journal, self._lifecycle = queue, journal, lifecycle
        self._to_release: list[Job] = []

    def on_appended(self, log: LogFile, offset: int) -> None:
        for job in self._journal.on_appended(log, offset):
            if not job.unlogged and LOG_PROBLEM in job.ad:
                self._clear(job)
            self._lifecycle.leave_if_logged(job)

    def on_append_failed(self, log: LogFile, code: int, message: str, now: Now) -> None:
        problem = f"The event log {log.path} cannot be written: {message}."[:MAX_REASON_CHARACTERS]
        may_be_gone = code in PATH_ERRORS
        # One that has worked will most likely work again, and to some tools a hold is a failure.
        may_be_wrong = may_be_gone and not self._journal.was_written(log)
        for job in dict.fromkeys(self._journal.on_append_failed(log, code, message, now.steady)):
            if not job.unlogged:
                job.ad.delete(LOG_PROBLEM)
                self._lifecycle.leave_if_logged(job)
                continue
            job.ad.set(LOG_PROBLEM, problem)
            if job.status in FINISHED:
                if may_be_gone:
                    self._leave_without_waiting(job)
            elif job.status != Status.HELD and (
                job.unlogged >= MAX_WAITING_PER_JOB
                or (may_be_wrong and job.status == Status.IDLE and not job.run and not has_spooled_files(job))
            ):
                reason = f"{problem} The job is released once it can be."
                self._lifecycle.hold(job, reason, HoldCode.CANNOT_WRITE_LOG, code, now)

    def advance(self, now: Now) -> None:
        while self._to_release:
            job = self._to_release.pop()
            if job.status == Status.HELD and job.ad.get_int("HoldReasonCode") == HoldCode.CANNOT_WRITE_LOG:
                self._lifecycle.release(job, "The event log can be written again", now)

    def _clear(self, job: Job) -> None:
        job.ad.delete(LOG_PROBLEM)
        if job.queued:
            self._queue.touch(job)
            self._to_release.append(job)

    def _leave_without_waiting(self, job: Job) -> None:
        """Its owner has removed it, and may have deleted its folder on purpose. Its events wait on."""
        if job.status == Status.REMOVED and not job.run and not job.ad.get_bool("LeaveJobInQueue", False):
            job.ad.delete(LOG_PROBLEM)
            self._lifecycle.leave(job)
