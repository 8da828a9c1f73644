"""Events on their way to users' logs, each exactly once.

An event is committed with the change that it tells of, appended afterwards, and deleted in a later
commit. Events found at start may or may not be in their file, so the file is searched for them first.
"""

from __future__ import annotations

import errno
import posixpath
from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from kuntur.eventlog import Event, format_event
from kuntur.schedd.effects import Append, EventRow, LogFile, Logged, Note
from kuntur.schedd.model import Job
from kuntur.schedd.queue import Queue

MAX_EVENTS_PER_APPEND = 2000
MAX_REMEMBERED_ENDS = 10_000
RETRY_SECONDS = 1.0
# These will not mend by waiting. After any other error, such as a full disk, the events are kept.
LASTING_ERRORS = frozenset(
    {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP}
    | {errno.ENAMETOOLONG, errno.EINVAL, errno.ENXIO, errno.ESPIPE, errno.EROFS}
)


@dataclass(slots=True)
class _Backlog:
    events: deque[EventRow] = field(default_factory=deque)
    doubtful: int = 0  # how many of the oldest may be in the file already
    in_flight: int = 0
    failing: bool = False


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


class Journal:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._backlogs: dict[LogFile, _Backlog] = {}
        self._ends: dict[LogFile, int] = {}  # no unwritten event is before this; least recently used first
        self._waiting: list[LogFile] = []
        self.due: float | None = None

    @property
    def is_empty(self) -> bool:
        return all(backlog.failing for backlog in self._backlogs.values())

    def record(self, job: Job, event: Event, wall: float, **details: Any) -> None:
        rows = event_rows(job, event, wall, **details)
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
            if not backlog.failing:
                self._append(log)

    def on_appended(self, log: LogFile, offset: int) -> list[Job]:
        """The jobs whose events these were."""
        backlog = self._backlogs[log]
        rows = [backlog.events.popleft() for _ in range(backlog.in_flight)]
        self._queue.changes.logged.append(Logged(log, len(rows), offset))
        backlog.doubtful = max(0, backlog.doubtful - len(rows))
        backlog.in_flight, backlog.failing = 0, False
        self._ends.pop(log, None)
        self._ends[log] = offset
        if len(self._ends) > MAX_REMEMBERED_ENDS:
            del self._ends[next(iter(self._ends))]
        if backlog.events:
            self._append(log)
        else:
            del self._backlogs[log]
        jobs = [job for row in rows if (job := self._queue.job(row.cluster, row.proc))]
        for job in jobs:
            job.unlogged -= 1
        return jobs

    def on_append_failed(self, log: LogFile, code: int, message: str, steady: float) -> list[Job]:
        """The jobs whose events were given up; none if they will be tried again."""
        backlog = self._backlogs[log]
        if not backlog.failing:
            self._queue.effects.append(Note(f"cannot write {log.owner}'s event log {log.path}: {message}"))
        if code in LASTING_ERRORS:
            return self.on_appended(log, self._ends.get(log, 0))
        backlog.doubtful = max(backlog.doubtful, backlog.in_flight)
        backlog.in_flight, backlog.failing = 0, True
        self._waiting.append(log)
        self.due = self.due or steady + RETRY_SECONDS
        return []

    def on_time(self, steady: float) -> None:
        if self.due is not None and steady >= self.due:
            waiting, self._waiting, self.due = self._waiting, [], None
            for log in waiting:
                self._append(log)

    def _append(self, log: LogFile) -> None:
        backlog = self._backlogs[log]
        if not backlog.in_flight:
            texts = [row.text for row in islice(backlog.events, MAX_EVENTS_PER_APPEND)]
            backlog.in_flight = len(texts)
            self._queue.effects.append(
                Append(log, texts, self._ends.get(log, 0) if backlog.doubtful else None)
            )
