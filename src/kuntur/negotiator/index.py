"""Slots sorted into classes, so that a job class is matched against a few ads and not against each slot.

Job classes that read the same slot attributes share a view. So one job that names a machine splits
the slots finely in its own view, and costs the others nothing.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kuntur.classad import ClassAd
from kuntur.negotiator.policy import Policy
from kuntur.negotiator.reads import (
    CARVING_ATTRIBUTES,
    Signature,
    SignificantNames,
    signature_keys,
    slot_for_matching,
    slot_reads,
)

if TYPE_CHECKING:
    from kuntur.negotiator.slots import Slot

MAX_NEWS = 2000
SPARE_CLASSES = 200


@dataclass(slots=True, eq=False)
class Room:
    """What a slot has to give. Its ad has no parent, and never changes."""

    slot: Slot
    ad: ClassAd
    entry: tuple[int, int, str]  # cores, memory and name: the order of best fit
    disk: int

    @classmethod
    def of(cls, slot: Slot, ad: ClassAd) -> Room:
        return cls(
            slot, ad, (ad.get_int("Cpus", 0), ad.get_int("Memory", 0), slot.name), ad.get_int("Disk", 0)
        )


@dataclass(slots=True, eq=False)
class SlotClass:
    number: int
    ad: ClassAd
    volatile: bool
    entries: list[tuple[int, int, str]] = field(default_factory=list)

    def fitting(self, cores: float, memory: float) -> Iterator[str]:
        """The names of the slots with that much, tightest first."""
        entries = self.entries
        position = bisect_left(entries, (cores, memory))
        while position < len(entries):
            its_cores, its_memory, name = entries[position]
            if its_memory < memory:
                position = bisect_left(entries, (its_cores, memory), position)
            else:
                yield name
                position += 1


class View:
    def __init__(self, index: SlotIndex, read_by_jobs: frozenset[str]) -> None:
        self._index = index
        self._read_by_jobs = read_by_jobs
        self._keys = signature_keys(CARVING_ATTRIBUTES)
        self.epoch = 0  # changes when the classes are made anew
        self.changes = 0
        self.rebuild()

    def rebuild(self) -> None:
        self.epoch += 1
        self.changes += 1
        self.classes: dict[Signature, SlotClass] = {}
        self.class_of: dict[str, SlotClass] = {}
        self.news: list[SlotClass] = []  # classes in which room has appeared
        self.news_dropped = 0
        for room in self._index.rooms.values():
            slot_class = self._classify(room.ad)
            if slot_class is None:
                self.rebuild()
                return
            slot_class.entries.append(room.entry)
            self.class_of[room.slot.name] = slot_class
        for slot_class in self.classes.values():
            slot_class.entries.sort()
        self._tidy_at = 2 * len(self.classes) + SPARE_CLASSES

    def replace(self, old: Room | None, new: Room | None, grown: bool) -> None:
        before = None
        if old:
            before = self.class_of.pop(old.slot.name)
            del before.entries[bisect_left(before.entries, old.entry)]
        if new is None:
            self.changes += 1
            return
        after = self._classify(new.ad)
        if after is None or len(self.classes) > self._tidy_at:
            self.rebuild()
            return
        insort(after.entries, new.entry)
        self.class_of[new.slot.name] = after
        if grown or after is not before:
            self.changes += 1
            if len(self.news) >= MAX_NEWS:
                self.news_dropped += MAX_NEWS // 2
                del self.news[: MAX_NEWS // 2]
            self.news.append(after)

    def _classify(self, slot: ClassAd) -> SlotClass | None:
        """None if this slot brings in attributes by which the others were not yet told apart."""
        signature = tuple(map(slot.own.get, self._keys))
        if found := self.classes.get(signature):
            return found
        ad = slot_for_matching(slot, self._index.policy)
        reads = slot_reads(ad, self._read_by_jobs)
        self._index.significant.add(reads.target - self._read_by_jobs)
        if not reads.own.issubset(self._keys):
            self._keys = signature_keys(reads.own.union(self._keys))
            return None
        found = self.classes[signature] = SlotClass(len(self.classes), ad, reads.volatile)
        return found


class SlotIndex:
    def __init__(self, policy: Policy, significant: SignificantNames) -> None:
        self.policy = policy
        self.significant = significant
        self.rooms: dict[str, Room] = {}
        self._views: dict[frozenset[str], View] = {}

    def adopt(self, policy: Policy) -> None:
        self.policy = policy
        for view in self._views.values():
            view.rebuild()

    def view(self, read_by_jobs: frozenset[str]) -> View:
        if read_by_jobs not in self._views:
            self._views[read_by_jobs] = View(self, read_by_jobs)
        return self._views[read_by_jobs]

    def keep_views(self, in_use: set[frozenset[str]]) -> None:
        self._views = {names: view for names, view in self._views.items() if names in in_use}

    def put(self, name: str, room: Room | None, grown: bool = True) -> None:
        """`grown` may be false only if whatever fits `room` also fitted the slot before."""
        old = self.rooms.pop(name, None)
        if room:
            self.rooms[name] = room
        if old or room:
            for view in self._views.values():
                view.replace(old, room, grown)
