"""A job's cores, its niceness and its rank when memory runs out, none of which needs root or a cgroup.

The starter takes them on itself and the job inherits them, since setting them in the child would cost a fork,
and setting them afterwards would miss the job's first children.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kuntur.classad import parse
from kuntur.jobs.codes import Universe
from kuntur.jobs.requests import is_stated
from kuntur.starter.limits import cpus_of, memory_limit_mib
from kuntur.starter.processes import descendants
from kuntur.starter.run import Run

# When memory runs out, jobs go before all else, and those that may have borrowed some go first.
_OOM_SCORE_WITH_LIMIT, _OOM_SCORE_WITHOUT = 800, 1000
_WEIGHT_PER_NICENESS = 1.25  # each step divides the kernel's weight by about this
_SESSION_RETRY_SECONDS = 0.11


def is_pinned(run: Run) -> bool:
    """Whether the job is to see only as many cores as it has."""
    if not run.settings.assign_affinity or _is_scheduler(run):
        return False
    return os.getuid() == 0 or is_stated(run.job, "RequestCpus")


def _is_scheduler(run: Run) -> bool:
    """DAGMan counts as a daemon."""
    return run.at_access_point and run.job.get_int("JobUniverse", 0) == Universe.SCHEDULER


def _niceness(run: Run) -> int:
    if not run.settings.niceness or run.at_access_point:
        return 0
    value = parse(run.settings.niceness).evaluate(run.slot, run.job)
    return max(0, min(value, 19)) if isinstance(value, int) else 0


def session_niceness(niceness: int, cpus: int, machines_cpus: int) -> int:
    """Each job is a session. Together they are to weigh as much as one with that niceness."""
    steps = round(math.log(max(machines_cpus / cpus, 1), _WEIGHT_PER_NICENESS))
    return niceness and min(niceness + steps, 19)


class Placement:
    def __init__(self) -> None:
        self._all_cores = self._claims_cores = frozenset(os.sched_getaffinity(0))
        self._daemons_niceness = os.getpriority(os.PRIO_PROCESS, 0)
        self._increment = 0  # to the running command's niceness
        self._oom_score: tuple[int, int] | None = None  # the open file, and the starter's own value
        with suppress(OSError):
            descriptor = os.open("/proc/self/oom_score_adj", os.O_RDWR)
            self._oom_score = descriptor, int(os.read(descriptor, 16))

    def close(self) -> None:
        if self._oom_score:
            os.close(self._oom_score[0])

    @contextmanager
    def for_spawning(self, run: Run) -> Iterator[int]:
        """It gives the niceness that the child must still add for itself."""
        cores = self._claims_cores if is_pinned(run) else self._all_cores
        if cores != os.sched_getaffinity(0):
            with suppress(OSError):  # they may have been taken offline
                os.sched_setaffinity(0, cores)
        self._increment = _niceness(run)
        niceness = min(self._daemons_niceness + self._increment, 19)
        lacking = max(0, niceness - os.getpriority(os.PRIO_PROCESS, 0))
        # There is no way back without root, so the starter takes only what all its jobs will have.
        if lacking and run.settings.niceness.isdecimal():
            os.nice(lacking)
            lacking = 0
        oom_score = None if _is_scheduler(run) else self._oom_score
        if oom_score:
            score = _OOM_SCORE_WITH_LIMIT if memory_limit_mib(run) else _OOM_SCORE_WITHOUT
            _write(oom_score[0], max(score, oom_score[1]))
        try:
            yield lacking
        finally:
            if oom_score:
                _write(*oom_score)

    def assign(self, cores: frozenset[int], run: Run | None) -> None:
        """A running job moves too, but for threads that have chosen cores of their own."""
        before, self._claims_cores = self._claims_cores, cores
        if not (run and run.process and is_pinned(run)):
            return
        for process in descendants():
            with suppress(OSError):
                for thread in map(int, os.listdir(f"/proc/{process.pid}/task")):
                    with suppress(OSError):
                        if os.sched_getaffinity(thread) == before:
                            os.sched_setaffinity(thread, cores)

    def renice_session(self, run: Run) -> float:
        """Where the kernel shares the CPU out by session, a process's niceness counts only within its own.

        Users may set a session's only ten times a second, all together. Return the seconds to the next try.
        """
        if niceness := session_niceness(self._increment, cpus_of(run), len(self._all_cores)):
            # The file is missing where the kernel has no such groups.
            with suppress(OSError), open(f"/proc/{run.process}/autogroup", "wb", buffering=0) as file:
                if file.write(b"%d" % niceness) is None:
                    return _SESSION_RETRY_SECONDS
        return math.inf


def _write(descriptor: int, value: int) -> None:
    with suppress(OSError):  # a sandbox may forbid it
        os.write(descriptor, b"%d" % value)
