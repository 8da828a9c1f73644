"""Containment in a cgroup.

A process is born in its parent's cgroup, and moving one takes the kernel many milliseconds. So the starter
waits in an empty cgroup, and starts the job there. Then, while the job runs, it moves on to a new one, and
sets the limits on the one that it has left. A job that is over before then leaves its cgroup to the next.
"""

from __future__ import annotations

import glob
import math
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from kuntur.jobs.codes import HoldCode
from kuntur.starter import cgroup_files as files
from kuntur.starter import processes
from kuntur.starter.containment import Containment
from kuntur.starter.limits import MEMORY_EXCEEDED, Limits, cpus_of, memory_limit_mib
from kuntur.starter.log import write_log
from kuntur.starter.run import Failed, Run

_WEIGHT_PER_CPU, _MAX_WEIGHT = 100, 10_000


class Counters(NamedTuple):
    user_seconds: float
    system_seconds: float
    memory_kib: int


def _counters(folder: str) -> Counters:
    """The memory is what cannot be dropped: not cached files, but shared memory, memfds and tmpfs."""
    cpu, memory = files.read(folder, "cpu.stat"), files.read(folder, "memory.stat")
    return Counters(
        files.number(cpu, "user_usec") / 1e6,
        files.number(cpu, "system_usec") / 1e6,
        (files.number(memory, "anon") + files.number(memory, "shmem")) // 1024,
    )


def most_processes(folder: str) -> int:
    """Half of what the machine, the account and the cgroups above allow, so that one job cannot take all."""
    texts = [processes.read_proc(f"sys/kernel/{name}").decode() for name in ("pid_max", "threads-max")]
    texts.append(str(resource.getrlimit(resource.RLIMIT_NPROC)[0]))
    while folder.startswith(files.MOUNT):
        texts.append(files.read(folder, "pids.max"))
        folder = os.path.dirname(folder)
    return min([int(text) for text in texts if text.strip().isdecimal()], default=1 << 22) // 2


class Cgroup(Containment):
    def __init__(self, parent: str) -> None:
        super().__init__()
        self._parent = parent
        self._most_processes = most_processes(parent)
        self._made = 0
        self._own = ""  # where the starter is
        self._job = ""  # where the command is; the same, until the starter has moved on
        self._before = Counters(0.0, 0.0, 0)  # the part that is the starter's, or an earlier job's
        self._earlier_cpu = (0.0, 0.0)  # of the run's earlier commands
        self._process_limit = 0  # of the starter's own cgroup

    def start(self, run: Run, spawn: Callable[[], int]) -> int:
        # The bound on processes cannot wait, since a fork storm doubles every millisecond.
        process_limit = min(run.settings.processes_per_cpu * cpus_of(run), self._most_processes)
        self.limits = Limits(processes=process_limit)
        try:
            if not self._own:
                self._move_on()
            if process_limit != self._process_limit:
                files.write(self._own, "pids.max", process_limit + 1 if process_limit else "max")
                self._process_limit = process_limit
        except OSError as error:
            raise _unusable(error) from None
        self._job, self._before = self._own, _counters(self._own)
        self._earlier_cpu = (run.usage.user_seconds, run.usage.system_seconds)
        return spawn()

    def _move_on(self) -> None:
        self._made += 1
        folder = f"{self._parent}/job_{os.getpid()}_{self._made}"
        os.mkdir(folder)
        files.write(folder, "cgroup.procs", 0)
        self._own, self._process_limit = folder, 0

    def _leave_job(self) -> None:
        if self._own == self._job:
            self._move_on()

    def limit(self, run: Run) -> None:
        self.limits = Limits(memory_limit_mib(run), self.limits.processes)
        try:
            self._leave_job()
            files.write(self._job, "pids.max", self.limits.processes or "max")
            files.write_if_present(self._job, "cpu.weight", min(_WEIGHT_PER_CPU * cpus_of(run), _MAX_WEIGHT))
            files.write_if_present(self._job, "memory.oom.group", 1)  # Linux 4.19
            if self.limits.memory_mib:
                files.write_if_present(self._job, "memory.swap.max", 0)
                files.write(
                    self._job, "memory.max", (self.limits.memory_mib * 1024 + self._before.memory_kib) * 1024
                )
        except OSError as error:
            raise _unusable(error) from None

    def measure(self, run: Run) -> int:
        held_kib = self._take_figures(run)
        run.usage.note_members(files.members(self._job))
        if failure := self._limit_reached(run):
            raise failure
        return held_kib

    def _take_figures(self, run: Run) -> int:
        now, before = _counters(self._job), self._before
        swapped_kib = int(files.read(self._job, "memory.swap.current") or 0) // 1024
        held_kib = max(0, now.memory_kib + swapped_kib - before.memory_kib)
        user, system = self._earlier_cpu
        run.usage.note_totals(
            user + now.user_seconds - before.user_seconds,
            system + now.system_seconds - before.system_seconds,
            held_kib,
        )
        return held_kib

    def _limit_reached(self, run: Run) -> Failed | None:
        events = files.read(self._job, "memory.events")
        if files.number(events, "oom_kill"):
            if self.limits.memory_mib and files.number(events, "oom"):
                run.usage.memory_kib = max(run.usage.memory_kib, self.limits.memory_mib * 1024)
                return self.limits.over_memory(math.ceil(run.usage.memory_kib / 1024))
            return _killed_for_the_machine(bool(self.limits.memory_mib))
        if not self._has_refused_a_fork():
            return None
        # Before Linux 6.11, the count includes forks that the limit of a cgroup above refused.
        if int(files.read(self._job, "pids.peak") or self.limits.processes) < self.limits.processes:
            return Failed("machine", "the machine's jobs together have too many processes", retry=True)
        return self.limits.over_processes()

    def _has_refused_a_fork(self) -> bool:
        return bool(self.limits.processes and files.number(files.read(self._job, "pids.events"), "max"))

    def freeze(self, run: Run, frozen: bool) -> None:
        try:
            self._leave_job()
            if files.write_if_present(self._job, "cgroup.freeze", int(frozen)):  # Linux 5.2
                return
        except OSError as error:
            raise _unusable(error) from None
        processes.set_descendants_frozen(frozen)

    def kill(self) -> int:
        with suppress(OSError):
            self._leave_job()
            files.kill(self._job)
        # A job that runs as the cgroup's owner can move out of it, but stays a descendant.
        return len(processes.signal_descendants(signal.SIGKILL))

    def finish(self, run: Run) -> Failed | None:
        if self._job == self._own and self._has_refused_a_fork():
            with suppress(OSError):
                self._leave_job()
        if self._job == self._own:
            return None
        self._take_figures(run)
        failure = self._limit_reached(run)
        if not files.destroy(self._job):
            write_log(run.settings, f"job {run.id}: cannot remove the cgroup {self._job}")
        return failure

    def remove(self, starter_pid: int) -> list[str]:
        folders = glob.glob(f"{glob.escape(self._parent)}/job_{starter_pid}_*")
        return [f"cannot remove the cgroup {folder}" for folder in folders if not files.destroy(folder)]


def _unusable(error: OSError) -> Failed:
    return Failed("machine", f"cannot set up the job's cgroup: {error}", retry=True)


def _killed_for_the_machine(had_limit: bool) -> Failed:
    """A job that was within its limit is not to blame. Any other may run again with a larger request."""
    reason = "The machine ran out of memory, and the kernel killed the job."
    if had_limit:
        return Failed("machine", reason, retry=True)
    return Failed("job", reason, HoldCode.OUT_OF_RESOURCES, MEMORY_EXCEEDED, retry=True)
