"""What holds a job's processes: the one interface through which a starter starts, measures and ends them.

`Sampling` below works anywhere. `kuntur.starter.cgroup` has the kernel do the same, exactly.
"""

from __future__ import annotations

import math
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable

from kuntur.starter import processes
from kuntur.starter.limits import Limits, limits_of
from kuntur.starter.run import Failed, Run


class Containment(ABC):
    """The template makes one, and each starter inherits a copy. That serves one command at a time."""

    def __init__(self) -> None:
        self.limits = Limits()

    @abstractmethod
    def start(self, run: Run, spawn: Callable[[], int]) -> int:
        """Call `spawn` so that its process begins inside, and return its pid."""

    def limit(self, run: Run) -> None:
        """Put the run's limits in force. A command that is over in an instant never pays for this."""
        self.limits = limits_of(run)

    @abstractmethod
    def measure(self, run: Run) -> int:
        """Update `run.usage`, and return the KiB of memory held now. Raises Failed at a limit."""

    @abstractmethod
    def freeze(self, run: Run, frozen: bool) -> None: ...

    @abstractmethod
    def kill(self) -> int:
        """Send SIGKILL to all, and return how many there were. The caller reaps, and repeats."""

    @abstractmethod
    def finish(self, run: Run) -> Failed | None:
        """Take the last figures, once no process is left, and say if a limit was what ended the command."""

    @abstractmethod
    def remove(self, starter_pid: int) -> list[str]:
        """In the template: remove what a starter that has ended made. Return complaints for the log."""


class Sampling(Containment):
    """The starter is a subreaper, so the job is all its descendants. They are read from /proc."""

    def __init__(self) -> None:
        super().__init__()
        self._census = processes.Census()

    def start(self, run: Run, spawn: Callable[[], int]) -> int:
        return spawn()

    def measure(self, run: Run) -> int:
        living = self._census.take()
        held_kib = run.usage.sample(living)
        if 0 < self.limits.memory_mib * 1024 < held_kib:
            raise self.limits.over_memory(math.ceil(held_kib / 1024))
        if 0 < self.limits.processes < sum(process.threads for process in living):
            raise self.limits.over_processes()
        return held_kib

    def freeze(self, run: Run, frozen: bool) -> None:
        processes.set_descendants_frozen(frozen)

    def kill(self) -> int:
        return len(processes.signal_descendants(signal.SIGKILL))

    def finish(self, run: Run) -> Failed | None:
        return None

    def remove(self, starter_pid: int) -> list[str]:
        return []
