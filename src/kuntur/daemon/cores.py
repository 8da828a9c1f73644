"""Which cores each claim gets: those that the fewest others have."""

from __future__ import annotations

import os
import random
import time
from collections.abc import Callable, Collection, Iterable

from kuntur.starter.processes import read_proc

_READING_SECONDS = 0.5


class CoreAllocator:
    def __init__(
        self,
        cores: Iterable[int],
        siblings: Callable[[int], object] = int,
        busy: Callable[[], Collection[int]] = tuple,
    ) -> None:
        """`cores` are in order of preference. Threads of one physical core have equal `siblings`."""
        self._holders: dict[int, set[int]] = {core: set() for core in cores}
        self._held: dict[int, list[int]] = {}
        self._busy = busy
        physical: dict[object, list[set[int]]] = {}
        self._physical = {core: physical.setdefault(siblings(core), []) for core in self._holders}
        for core, holders in self._holders.items():
            self._physical[core].append(holders)

    def assign(self, holder: int, count: int) -> list[int]:
        busy = self._busy()

        def crowding(core: int) -> tuple[int, bool, int]:
            return len(self._holders[core]), core in busy, sum(map(len, self._physical[core]))

        free = dict.fromkeys(self._holders)
        held = self._held[holder] = []
        for _ in range(min(count, len(free))):
            del free[core := min(free, key=crowding)]
            self._holders[core].add(holder)
            held.append(core)
        return held.copy()

    def release(self, holder: int) -> dict[int, list[int]]:
        """Return the new cores of those that move, so that no core is shared while another has room."""
        moved, released = {}, self._held.pop(holder, [])
        for core in released:
            self._holders[core].remove(holder)
        for core in released:
            crowded = max(self._holders, key=lambda each: len(self._holders[each]))
            if len(self._holders[crowded]) > len(self._holders[core]) + 1:
                other = next(each for each in self._holders[crowded] if each not in self._holders[core])
                self._holders[crowded].remove(other)
                self._holders[core].add(other)
                moved[other] = self._held[other] = [core, *(c for c in self._held[other] if c != crowded)]
        return moved


class _BusyCores:
    """Those that were mostly in use since the last look, by whomever."""

    def __init__(self) -> None:
        self._read_at = time.monotonic()
        self._ticks = _ticks()
        self._busy: set[int] = set()

    def __call__(self) -> set[int]:
        if time.monotonic() - self._read_at >= _READING_SECONDS:
            before, self._ticks, self._read_at = self._ticks, _ticks(), time.monotonic()
            self._busy = {
                core
                for core, (idle, total) in self._ticks.items()
                if core in before and 2 * (idle - before[core][0]) < total - before[core][1]
            }
        return self._busy


def _ticks() -> dict[int, tuple[int, int]]:
    """Each core's idle time, and its whole time."""
    rows = (line.split() for line in read_proc("stat").splitlines() if line[:3] == b"cpu")
    return {int(row[0][3:]): (int(row[4]), sum(map(int, row[1:9]))) for row in rows if row[0] != b"cpu"}


def _siblings(core: int) -> object:
    try:
        with open(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list") as file:
            return file.read()
    except OSError:
        return core


def this_machines_cores() -> CoreAllocator:
    """Each daemon begins at a core of its own, since several pools may share the machine."""
    cores = sorted(os.sched_getaffinity(0))
    first = random.randrange(len(cores))
    return CoreAllocator(cores[first:] + cores[:first], _siblings, _BusyCores())
