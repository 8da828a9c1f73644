"""The jobs of one submission."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from kuntur.api.errors import PoolUnavailable, contacting
from kuntur.api.job import Job, act
from kuntur.cli import batch as following
from kuntur.cli.progress import Quiet
from kuntur.client.connection import Interrupted, Unreachable
from kuntur.client.schedd import Schedd
from kuntur.errors import KunturError
from kuntur.eventlog import Event as Code
from kuntur.eventlog import LogEntry, LogFollower
from kuntur.jobs.states import STATES

_KINDS = {code.value: code.name.lower() for code in Code}


@dataclass(frozen=True, slots=True)
class Event:
    """An entry of a job's event log. `kind` is its name in the table of events, in lower case."""

    kind: str
    job_id: str
    time: float | None
    exit_code: int | None
    reason: str | None
    text: str

    @classmethod
    def _of(cls, entry: LogEntry) -> Event:
        code = entry.exit_code if entry.exit_signal is None else -entry.exit_signal
        kind, job_id = _KINDS.get(entry.code, "other"), f"{entry.cluster}.{entry.proc}"
        return cls(kind, job_id, entry.when, code, entry.reason, entry.body)


class _Silent(Quiet):
    def say(self, text: str) -> None:
        pass


class Batch:
    def __init__(
        self, schedd: Schedd, counts: list[tuple[int, int]], logs: dict[str, int], warnings: list[str]
    ) -> None:
        """`logs` has the size of each event log before the submission."""
        self.clusters = [cluster for cluster, _ in counts]
        self.warnings = warnings
        self._schedd, self._logs = schedd, logs
        self._following = following.Batch(schedd.endpoint.config, schedd, counts)

    def __len__(self) -> int:
        return self._following.total

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} job(s) in cluster {', '.join(self._following.ids)}>"

    def jobs(self) -> list[Job]:
        """In order of id. Of those that the history has dropped, it has each cluster's first failure."""
        ids = self._following.ids
        with contacting():
            ads = [*self._schedd.jobs(ids=ids)] if ids else []  # first, so that none slips between
            ads += (ad for cluster in ids for ad in self._schedd.history(ids=[cluster]))
            firsts = self._following.result().first_failures
        return [Job(ad, self._schedd) for ad in following.by_id([*firsts, *ads])]

    def counts(self) -> dict[str, int]:
        """The jobs in each state, with those yet to be made and those that the history has dropped."""
        with contacting():
            counts = self._following.result().counts
        return {state: counts[state] for state in STATES}

    def wait(self, timeout: float | None = None) -> list[Job]:
        """Until each job has ended, or is held with nothing to release it. A timeout leaves them be."""
        deadline, was_late = _deadline(timeout), False

        def check_time() -> None:
            nonlocal was_late
            if was_late:  # and that look found them unfinished
                raise self._late(timeout)
            was_late = time.monotonic() > deadline

        try:
            if self.clusters:
                self._following.follow(_Silent(), check_time)
        except KunturError as error:
            if isinstance(error.__cause__, Unreachable | Interrupted):
                raise PoolUnavailable(error.cause, remedy=error.remedy) from None
            raise
        return self.jobs()

    def _late(self, timeout: float | None) -> TimeoutError:
        """A program seldom reads the warnings, and one of them is often the cause."""
        lines = [f"{self!r} has not ended in {timeout:g} s", *map(str, self.warnings[:3])]
        return TimeoutError("\n".join([*lines, f"See: kuntur why {self.clusters[0]}"]))

    def results(self, timeout: float | None = None) -> list[Job]:
        """As `wait`, but it raises the error of the first job that did not succeed."""
        jobs = self.wait(timeout)
        for job in jobs:
            if error := job.error:
                raise error
        if (succeeded := self.counts()["succeeded"]) != len(self):
            raise KunturError(
                f"only {succeeded} job(s) of {self!r} are known to have succeeded",
                remedy=f"See: kuntur why {self.clusters[0]}",
            )
        return jobs

    def events(self, timeout: float | None = None) -> Iterator[Event]:
        """All events, from the submission until every job has completed or been removed."""
        if not self._logs and len(self):
            raise KunturError("these jobs have no event log", remedy='Submit them with log="FILE".')
        return self._follow_logs(timeout)

    def hold(self, reason: str = "") -> int:
        return act(self._schedd, "hold", self._following.ids, reason)

    def release(self, reason: str = "") -> int:
        return act(self._schedd, "release", self._following.ids, reason)

    def remove(self, reason: str = "") -> int:
        return act(self._schedd, "remove", self._following.ids, reason)

    def _follow_logs(self, timeout: float | None) -> Iterator[Event]:
        deadline, clusters = _deadline(timeout), set(self.clusters)
        # A cluster that is made late stands for its jobs that are yet to come, with a ProcId of -1.
        open_jobs: set[tuple[int, int]] = set()
        with LogFollower() as follower:
            for path, offset in self._logs.items():
                follower.add(path, offset)
            while open_jobs or not follower.caught_up():
                if time.monotonic() > deadline:
                    raise self._late(timeout)
                for entry in follower.wait(min(deadline - time.monotonic(), 60) if open_jobs else 0):
                    if entry.cluster not in clusters:
                        continue
                    if entry.code in (Code.SUBMIT, Code.CLUSTER_SUBMIT):
                        open_jobs.add((entry.cluster, entry.proc))
                    elif entry.code in (Code.TERMINATE, Code.ABORT, Code.CLUSTER_REMOVE):
                        open_jobs.discard((entry.cluster, entry.proc))
                    yield Event._of(entry)


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout
