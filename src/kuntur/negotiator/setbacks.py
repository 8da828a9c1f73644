"""Slots that a job class stays away from for a while, so that a match which fails is not repeated at once."""

from __future__ import annotations

from dataclasses import dataclass
from heapq import heappop, heappush

from kuntur.negotiator.demand import JobClass

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 60.0
MEMORY_SECONDS = 120.0
FREE_REPEATS = 3
MAX_WATCHED_JOBS = 10_000

ClassKey = tuple[str, int]  # a class may be withdrawn and come back, and its setbacks must hold across that


@dataclass(slots=True)
class Setback:
    pause: float
    until: float
    reason: str


class Setbacks:
    def __init__(self) -> None:
        self._by_class: dict[ClassKey, dict[str, Setback]] = {}
        self._ends: list[tuple[float, ClassKey]] = []
        self._repeats: dict[tuple[str, str], tuple[int, float]] = {}

    def of(self, jobs: JobClass) -> dict[str, Setback]:
        return self._by_class.get((jobs.schedd.name, jobs.number), {})

    def bars(self, jobs: JobClass, slot: str, steady: float) -> bool:
        setback = self.of(jobs).get(slot) if self._by_class else None
        return setback is not None and steady < setback.until

    def add(self, jobs: JobClass, slot: str, reason: str, steady: float) -> bool:
        """Each pause is twice the last. False if one is running already."""
        key = jobs.schedd.name, jobs.number
        setbacks = self._by_class.setdefault(key, {})
        last = setbacks.get(slot)
        if last and steady < last.until:
            return False
        recent = last is not None and steady < last.until + MEMORY_SECONDS
        pause = min(2 * last.pause, LONGEST_PAUSE_SECONDS) if last and recent else FIRST_PAUSE_SECONDS
        setbacks[slot] = Setback(pause, steady + pause, reason)
        heappush(self._ends, (steady + pause, key))
        return True

    def is_going_in_circles(self, jobs: JobClass, steady: float) -> bool:
        """Count a match for the class's next job: one that is matched again and again never gets to run."""
        key = jobs.schedd.name, jobs.next_job
        count, last = self._repeats.pop(key, (0, steady))
        count = count + 1 if steady - last < MEMORY_SECONDS else 1
        if len(self._repeats) >= MAX_WATCHED_JOBS:
            self._repeats.clear()
        self._repeats[key] = count, steady
        return count > FREE_REPEATS

    def next_end(self) -> float | None:
        return self._ends[0][0] if self._ends else None

    def take_ended(self, steady: float) -> list[ClassKey]:
        ended = []
        while self._ends and self._ends[0][0] <= steady:
            ended.append(heappop(self._ends)[1])
        return ended

    def tidy(self, steady: float) -> None:
        kept = {
            key: {
                slot: setback for slot, setback in setbacks.items() if steady < setback.until + MEMORY_SECONDS
            }
            for key, setbacks in self._by_class.items()
        }
        self._by_class = {key: setbacks for key, setbacks in kept.items() if setbacks}
