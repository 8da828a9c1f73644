"""Telling a machine's faults from a job's own, so that a broken machine rests and a sound one does not.

An exit code alone says nothing. It counts against a machine that completes none of its user's jobs, once
another machine, which completes most of them, has completed the same job or one just like it.
"""

from __future__ import annotations

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeVar

from kuntur.jobs.privacy import public_text
from kuntur.schedd.job_class import RESOURCE_PREFIXES
from kuntur.schedd.model import Job
from kuntur.wire.messages.pool import Blame

RECENT_RUNS = 10
SHORTEST_STREAK = 5
MAX_MACHINES_PER_JOB = 8
MAX_REMEMBERED = 20_000  # in each table; the least recently used go first
MAX_REASON_CHARACTERS = 300

K = TypeVar("K")
V = TypeVar("V")


class FailedRun(NamedTuple):
    job: str
    reason: str
    steady: float
    is_exit: bool  # or else a step around the program failed


@dataclass(slots=True)
class Streak:
    """Jobs of one cluster that have failed on one machine, with no success between them."""

    first: int  # the least ProcId
    last: int = 0
    length: int = 0
    runs: deque[FailedRun] = field(default_factory=lambda: deque(maxlen=RECENT_RUNS))
    completed_elsewhere: deque[int] = field(default_factory=lambda: deque(maxlen=RECENT_RUNS))  # ProcIds

    def take_unexplained(self, completed: int) -> FailedRun | None:
        """One failure for each success that lies among them. Other failures may be a bad range of inputs."""
        if completed > self.first:
            self.completed_elsewhere.append(completed)
        among = next((proc for proc in self.completed_elsewhere if proc < self.last), None)
        if among is None or self.length < SHORTEST_STREAK or not self.runs:
            return None
        self.completed_elsewhere.remove(among)
        return self.runs.pop()


class Blames:
    def __init__(self) -> None:
        self._outcomes: OrderedDict[tuple[str, str], deque[bool]] = OrderedDict()  # by owner and machine
        self._failures: OrderedDict[str, dict[str, FailedRun]] = OrderedDict()  # by task, then by machine
        self._streaks: OrderedDict[tuple[int, int], dict[str, Streak]] = OrderedDict()  # by kind of job

    def on_failure(self, job: Job, startd: str, reason: str, steady: float, *, is_exit: bool) -> None:
        run = FailedRun(str(job), public_text(reason)[:MAX_REASON_CHARACTERS], steady, is_exit)
        failures = recall(self._failures, task_of(job), {})
        failures[startd] = run
        if len(failures) > MAX_MACHINES_PER_JOB:
            del failures[next(iter(failures))]
        self._note(job, startd, succeeded=False)
        if is_exit and job.cluster.size > SHORTEST_STREAK:
            streak = recall(self._streaks, _kind(job), {}).setdefault(startd, Streak(job.proc))
            streak.first, streak.last = min(streak.first, job.proc), max(streak.last, job.proc)
            streak.length += 1
            streak.runs.append(run)

    def on_exit(self, job: Job, startd: str, steady: float, *, succeeded: bool) -> list[Blame]:
        """The machines that this shows to be at fault. A failure is yet to be told to `on_failure`."""
        if succeeded:
            self._note(job, startd, succeeded=True)
        if not self._failures and not self._streaks:
            return []
        shown = self._own_failures(job, startd, succeeded)
        if succeeded and (streaks := self._streaks.get(_kind(job))):
            shown += self._failures_of_its_like(job, startd, streaks)
        return [Blame(machine, run.job, run.reason, int(steady - run.steady)) for machine, run in shown]

    def forget(self, job: Job) -> None:
        """No later run will show whose fault its failures were."""
        self._failures.pop(task_of(job), None)

    def is_sound(self, job: Job, startd: str) -> bool:
        """Whether the machine completes over two thirds of this user's jobs."""
        outcomes = self._recent(job, startd)
        return 3 * sum(outcomes) > 2 * len(outcomes)

    def failures_in_a_row(self, job: Job, startd: str) -> int:
        outcomes = self._recent(job, startd)
        return next((age for age, succeeded in enumerate(reversed(outcomes)) if succeeded), len(outcomes))

    def _own_failures(self, job: Job, startd: str, succeeded: bool) -> list[tuple[str, FailedRun]]:
        """Any exit shows that the steps around the program can work."""
        failures = self._failures.pop(task := task_of(job), {})
        if not succeeded and (exits := {machine: run for machine, run in failures.items() if run.is_exit}):
            self._failures[task] = exits
        is_proof = succeeded and self.is_sound(job, startd)
        return [
            (machine, run)
            for machine, run in failures.items()
            if machine != startd and (not run.is_exit or (is_proof and not any(self._recent(job, machine))))
        ]

    def _failures_of_its_like(
        self, job: Job, startd: str, streaks: dict[str, Streak]
    ) -> list[tuple[str, FailedRun]]:
        """For jobs with no retries."""
        streaks.pop(startd, None)
        if not all(self._recent(job, startd)):
            return []
        return [
            (machine, run)
            for machine, streak in islice(streaks.items(), MAX_MACHINES_PER_JOB)
            if not any(self._recent(job, machine)) and (run := streak.take_unexplained(job.proc))
        ]

    def _note(self, job: Job, startd: str, *, succeeded: bool) -> None:
        recall(self._outcomes, (job.cluster.owner, startd), deque(maxlen=RECENT_RUNS)).append(succeeded)

    def _recent(self, job: Job, startd: str) -> deque[bool]:
        return self._outcomes.get((job.cluster.owner, startd)) or deque()


def task_of(job: Job) -> str:
    """What stays the same from try to try. A DAG submits a new job for each retry of a node."""
    if (node := job.ad.text("DAGNodeName")) is None:
        return str(job)
    return f"{job.cluster.owner} {job.ad.text('DAGManJobId')} {job.proc} {node[:1024]}"


def recall(table: OrderedDict[K, V], key: K, default: V) -> V:
    value = table.setdefault(key, default)
    table.move_to_end(key)
    if len(table) > MAX_REMEMBERED:
        table.popitem(last=False)
    return value


def _kind(job: Job) -> tuple[int, int]:
    """Jobs that ask for different things may go to different machines, and fail for that."""
    asks = sorted(item for item in job.ad.own.items() if item[0].startswith(RESOURCE_PREFIXES))
    return job.cluster.id, hash(tuple(asks))
