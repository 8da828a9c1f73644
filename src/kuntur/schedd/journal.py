"""Events on their way to users' logs, each exactly once.

An event is committed with the change that it tells of, appended afterwards, and deleted in a later
commit. Events found at start may or may not be in their file, so the file is searched for them first.
While a log cannot be written its events wait; `unwritable_logs` says what that does to their jobs.
"""

from __future__ import annotations

import errno
import heapq
import posixpath
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

from kuntur.eventlog import Event, format_event
from kuntur.jobs.codes import HoldCode
from kuntur.jobs.umask import CLOSED, umask_of
from kuntur.schedd.effects import Append, EventRow, LogFile, Logged, Note
from kuntur.schedd.model import FINISHED, Job
from kuntur.schedd.queue import Queue

MAX_EVENTS_PER_APPEND = 2000
# A spooled job's log that has missed some events gets no later ones, or it would hold half a story.
_LEFT_TO_CLIENT = "UserLogLeftToClient"
MAX_REMEMBERED_ENDS = 10_000
RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 60.0
RETRY_SHARE = 0.005  # of the time for which a log has failed
MAX_WAITING_SECONDS = 10 * 86400.0  # then the events of jobs that have ended are given up
MAX_WAITING_PER_OWNER = 100_000  # beyond it, those of jobs that have left the queue are
# Unlike a full disk, these may mean that the log's path is wrong, or that its folder is gone for good.
PATH_ERRORS = frozenset(
    {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP}
    | {errno.ENAMETOOLONG, errno.EINVAL, errno.ENXIO, errno.ESPIPE, errno.EROFS}
)


@dataclass(slots=True)
class _Backlog:
    events: deque[EventRow] = field(default_factory=deque)
    doubtful: int = 0  # how many of the oldest may be in the file already
    in_flight: int = 0
    failing_since: float | None = None
    failed_at: float = 0.0
    retry_at: float | None = None
    counted: int = 0  # against its owner's limit
    reviewed: int = 0  # how many of the oldest have had their jobs looked at since it failed
    reviewed_again: int = 0

    def next_to_review(self) -> list[EventRow]:
        """New events first. Then all in turn, since a job may change without an event."""
        if self.reviewed < len(self.events):
            start, self.reviewed = self.reviewed, min(self.reviewed + MAX_EVENTS_PER_APPEND, len(self.events))
        else:
            start = self.reviewed_again if self.reviewed_again < len(self.events) else 0
            self.reviewed_again = start + MAX_EVENTS_PER_APPEND
        return [*islice(self.events, start, start + MAX_EVENTS_PER_APPEND)]


def event_rows(job: Job, event: Event, wall: float, **details: Any) -> list[EventRow]:
    """One row for each log that the job has."""
    ad, cluster = job.ad, job.cluster
    paths = [
        path for name in ("UserLog", "DAGManNodesLog") if (path := ad.get_str(name)) and path != "/dev/null"
    ]
    if not paths:
        return []
    text = format_event(event, cluster.id, job.proc, wall, ad, **details)
    whole = {path if path[0] == "/" else posixpath.join(ad.get_str("Iwd", "/"), path): None for path in paths}
    return [EventRow(LogFile(cluster.owner, path), cluster.id, job.proc, text) for path in whole]


def has_spooled_files(job: Job) -> bool:
    """Such a job is meant to run with its submit folder gone, or on another host."""
    return "StageInFinish" in job.ad or job.ad.get_int("HoldReasonCode") == HoldCode.SPOOLING_INPUT


class Journal:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._backlogs: dict[LogFile, _Backlog] = {}
        self._ends: dict[LogFile, int] = {}  # no unwritten event is before this; least recently used first
        self._retries: list[tuple[float, LogFile]] = []
        self._waiting: Counter[str] = Counter()  # events in failing logs, by owner

    @property
    def due(self) -> float | None:
        return self._retries[0][0] if self._retries else None

    @property
    def is_empty(self) -> bool:
        return all(backlog.failing_since is not None for backlog in self._backlogs.values())

    def was_written(self, log: LogFile) -> bool:
        return bool(self._ends.get(log))

    def record(self, job: Job, event: Event, wall: float, **details: Any) -> None:
        rows = event_rows(job, event, wall, **details)
        if rows and _LEFT_TO_CLIENT in job.ad:
            rows = [row for row in rows if row.log.path != job.ad.get_str(_LEFT_TO_CLIENT)]
        job.unlogged += len(rows)
        self._queue.changes.events += rows

    def recover(self, rows: list[EventRow], offsets: dict[LogFile, int]) -> None:
        self._ends = dict(offsets)
        for row in rows:
            self._backlogs.setdefault(row.log, _Backlog()).doubtful += 1
            if job := self._queue.job(row.cluster, row.proc):
                job.unlogged += 1
        self.on_committed(rows)

    def on_committed(self, rows: list[EventRow]) -> None:
        grown = {}
        for row in rows:
            if (backlog := self._backlogs.get(row.log)) is None:
                backlog = self._backlogs[row.log] = _Backlog()
            backlog.events.append(row)
            grown[row.log] = backlog
        for log, backlog in grown.items():
            if backlog.retry_at is None:
                self._append(log)
            else:
                self._retry_by(log, backlog.failed_at + RETRY_SECONDS)

    def on_appended(self, log: LogFile, offset: int) -> list[Job]:
        """The jobs whose events these were."""
        backlog = self._backlogs[log]
        if backlog.failing_since is not None:
            self._queue.effects.append(Note(f"{log.owner}'s event log {log.path} can be written again"))
            self._count(log, 0)
        if backlog.doubtful > backlog.in_flight:  # the others too may lie before the file's end
            offset = self._ends.get(log, 0)
        written, backlog.in_flight = backlog.in_flight, 0
        backlog.failing_since, backlog.reviewed = None, 0
        jobs = self._take(log, written, offset)
        if backlog.events:
            self._append(log)
        return jobs

    def on_append_failed(self, log: LogFile, code: int, message: str, steady: float) -> list[Job]:
        """Some of the jobs whose events wait for this log, and those whose events were given up."""
        backlog = self._backlogs[log]
        if backlog.failing_since is None:
            self._queue.effects.append(Note(f"cannot write {log.owner}'s event log {log.path}: {message}"))
            backlog.failing_since = steady
        backlog.doubtful = max(backlog.doubtful, backlog.in_flight)
        backlog.in_flight, backlog.failed_at = 0, steady
        self._count(log, len(backlog.events))
        jobs = self._give_up_some(log, code, steady - backlog.failing_since)
        rows = backlog.next_to_review()
        if backlog.events:
            pause = min((steady - backlog.failing_since) * RETRY_SHARE, LONGEST_RETRY_SECONDS)
            is_behind = backlog.reviewed < len(backlog.events)
            self._retry_by(log, steady + max(RETRY_SECONDS, 0 if is_behind else pause))
        return jobs + self._jobs_of(rows)

    def on_time(self, steady: float) -> None:
        while self._retries and self._retries[0][0] <= steady:
            due, log = heapq.heappop(self._retries)
            if (backlog := self._backlogs.get(log)) and backlog.retry_at == due:
                backlog.retry_at = None
                self._append(log)

    def _give_up_some(self, log: LogFile, code: int, failed_for: float) -> list[Job]:
        """Only the oldest can go, so that what is left stays in order."""
        is_overdue = failed_for > MAX_WAITING_SECONDS
        is_over_limit = self._waiting[log.owner] > MAX_WAITING_PER_OWNER
        is_elsewhere = code in PATH_ERRORS and not self.was_written(log)

        def can_go(row: EventRow) -> bool:
            if (job := self._queue.job(row.cluster, row.proc)) is None:
                return is_overdue or is_over_limit
            # condor_transfer_data writes the log of a spooled job that the schedd never reached.
            return (is_overdue and job.status in FINISHED) or (is_elsewhere and has_spooled_files(job))

        backlog = self._backlogs[log]
        if not (count := sum(1 for _ in takewhile(can_go, islice(backlog.events, MAX_EVENTS_PER_APPEND)))):
            return []
        self._queue.effects.append(Note(f"gave up {count} event(s) for {log.owner}'s event log {log.path}"))
        self._count(log, len(backlog.events) - count)
        backlog.reviewed = max(0, backlog.reviewed - count)
        jobs = self._take(log, count, self._ends.get(log, 0))
        for job in filter(has_spooled_files, jobs if is_elsewhere else ()):
            job.ad.set(_LEFT_TO_CLIENT, log.path)
        return jobs

    def _take(self, log: LogFile, count: int, offset: int) -> list[Job]:
        backlog = self._backlogs[log]
        rows = [backlog.events.popleft() for _ in range(count)]
        self._queue.changes.logged.append(Logged(log, count, offset))
        backlog.doubtful = max(0, backlog.doubtful - count)
        self._ends.pop(log, None)
        self._ends[log] = offset
        if len(self._ends) > MAX_REMEMBERED_ENDS:
            del self._ends[next(iter(self._ends))]
        if not backlog.events:
            del self._backlogs[log]
        jobs = self._jobs_of(rows)
        for job in jobs:
            job.unlogged -= 1
        return jobs

    def _jobs_of(self, rows: list[EventRow]) -> list[Job]:
        return [job for row in rows if (job := self._queue.job(row.cluster, row.proc))]

    def _count(self, log: LogFile, waiting: int) -> None:
        backlog = self._backlogs[log]
        self._waiting[log.owner] += waiting - backlog.counted
        backlog.counted = waiting

    def _retry_by(self, log: LogFile, due: float) -> None:
        backlog = self._backlogs[log]
        if backlog.retry_at is None or due < backlog.retry_at:
            backlog.retry_at = due
            heapq.heappush(self._retries, (due, log))

    def _append(self, log: LogFile) -> None:
        backlog = self._backlogs[log]
        if not backlog.in_flight:
            texts = [row.text for row in islice(backlog.events, MAX_EVENTS_PER_APPEND)]
            backlog.in_flight = len(texts)
            check_from = self._ends.get(log, 0) if backlog.doubtful else None
            self._queue.effects.append(Append(log, texts, check_from, self._umask(backlog.events[0])))

    def _umask(self, row: EventRow) -> int | None:
        found = self._queue.job(row.cluster, row.proc) or self._queue.clusters.get(row.cluster)
        return umask_of(found.ad) if found else CLOSED
