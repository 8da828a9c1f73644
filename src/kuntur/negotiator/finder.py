"""The best slots for one job class, found at a cost that follows what changed since it last looked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from math import isnan
from typing import TypeVar

from kuntur.classad import ClassAd, matches
from kuntur.jobs.resources import Share
from kuntur.negotiator.index import Room, SlotClass, SlotIndex
from kuntur.negotiator.limits import Limits, parse_limits
from kuntur.negotiator.reads import POST_JOB_RANK, PRE_JOB_RANK

T = TypeVar("T")


@dataclass(slots=True)
class Verdict:
    """What holds for a job class on every slot of a class that it matches."""

    ranks: tuple[float, float, float]  # negated, so that the least is the best
    cores: float
    memory: float
    disk: float
    limits: Limits
    machine_rank: float
    share: Share | None = None  # what it takes wherever there is enough, once that is known


class Refused(Exception):
    """A slot class is of no use for now, for a reason that may pass without any change in its slots."""


def rank(ad: ClassAd, name: str, target: ClassAd) -> float:
    value = ad.get_float(name, 0.0, target)
    return 0.0 if isnan(value) else value


def judge(job: ClassAd, slot: ClassAd) -> Verdict | None:
    if not matches(job, slot):
        return None
    cores = job.get_float("RequestCpus", None, slot) if "RequestCpus" in job else 1
    memory = job.get_float("RequestMemory", None, slot) if "RequestMemory" in job else 1
    disk = job.get_float("RequestDisk", None, slot) if "RequestDisk" in job else 1
    if cores is None or memory is None or disk is None or isnan(cores + memory + disk):
        return None
    return Verdict(
        (-rank(slot, PRE_JOB_RANK, job), -rank(job, "Rank", slot), -rank(slot, POST_JOB_RANK, job)),
        max(cores, 1),
        max(memory, 1),
        disk,
        parse_limits(job.get_str("ConcurrencyLimits", "", slot)),
        rank(slot, "Rank", job),
    )


class Finder:
    """It lists the slot classes that may have room, best first; a full one leaves until there is news."""

    def __init__(self, job: ClassAd, reads: frozenset[str], volatile: bool, index: SlotIndex) -> None:
        self._job = job
        self._job_volatile = volatile
        self._index = index
        self._view = index.view(reads)
        self._epoch = 0
        self._verdicts: dict[SlotClass, Verdict | None] = {}
        self._candidates: list[tuple[tuple[float, float, float], int, SlotClass]] = []
        self._listed: set[SlotClass] = set()
        self._read_up_to = -1
        self._looks = 0
        self.volatile = False  # whether time alone could change one of its answers

    @property
    def stamp(self) -> tuple[int, int]:
        """While it stays the same, so do the answers, if rooms are only ever put as grown."""
        return self._view.changes, self._looks

    def look_again(self) -> None:
        self.forget_refusals()
        self._looks += 1
        self.volatile = False

    def forget_refusals(self) -> None:
        """List again the slot classes whose rooms were all turned down."""
        self._candidates.clear()
        self._listed.clear()
        self._read_up_to = -1

    def best(self, accept: Callable[[Room, Verdict], T | None]) -> T | None:
        """The first thing that `accept` makes of a room that is large enough. It may raise Refused."""
        self._catch_up()
        candidates, set_aside, found = self._candidates, [], None
        while candidates:
            try:
                if (found := self._search(candidates[0][2], accept)) is not None:
                    break
                self._listed.remove(heappop(candidates)[2])
            except Refused:
                set_aside.append(heappop(candidates))
        for candidate in set_aside:
            heappush(candidates, candidate)
        return found

    def verdict_on(self, name: str) -> Verdict | None:
        """None if the slot does not match or is too small."""
        self._check_epoch()
        slot_class = self._view.class_of.get(name)
        if slot_class is None or (verdict := self._verdict(slot_class)) is None:
            return None
        room = self._index.rooms[name]
        fits = (
            verdict.cores <= room.entry[0] and verdict.memory <= room.entry[1] and verdict.disk <= room.disk
        )
        return verdict if fits else None

    def _search(self, slot_class: SlotClass, accept: Callable[[Room, Verdict], T | None]) -> T | None:
        if verdict := self._verdict(slot_class):
            for name in slot_class.fitting(verdict.cores, verdict.memory):
                room = self._index.rooms[name]
                if room.disk >= verdict.disk and (found := accept(room, verdict)) is not None:
                    return found
        return None

    def _check_epoch(self) -> None:
        if self._epoch != self._view.epoch:
            self._epoch = self._view.epoch
            self._verdicts.clear()
            self.look_again()

    def _catch_up(self) -> None:
        self._check_epoch()
        view = self._view
        start = self._read_up_to - view.news_dropped
        if start == len(view.news):
            return
        self._read_up_to = view.news_dropped + len(view.news)
        everything = start < 0 or len(view.news) - start > len(view.classes)
        for slot_class in view.classes.values() if everything else view.news[start:]:
            if (
                slot_class.entries
                and slot_class not in self._listed
                and (verdict := self._verdict(slot_class))
            ):
                self._listed.add(slot_class)
                heappush(self._candidates, (verdict.ranks, slot_class.number, slot_class))

    def _verdict(self, slot_class: SlotClass) -> Verdict | None:
        if slot_class in self._verdicts:
            return self._verdicts[slot_class]
        verdict = judge(self._job, slot_class.ad)
        if self._job_volatile or slot_class.volatile:
            self.volatile = True
        else:
            self._verdicts[slot_class] = verdict
        return verdict
