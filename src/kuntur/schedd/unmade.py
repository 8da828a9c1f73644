"""The jobs of a cluster that late materialization has yet to make, as ranges of ProcIds."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from kuntur.classad import AdText
from kuntur.jobs.codes import Status

_STOP = attrgetter("stop")


class Range(NamedTuple):
    """The jobs from `start` up to, but not including, `stop`."""

    start: int
    stop: int
    is_held: bool  # jobs that are submitted on hold are found to be so when their turn comes
    changes: AdText  # what actions have set in each one's ad; shared, and never changed in place

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def status(self) -> Status:
        return Status.HELD if self.is_held else Status.IDLE

    def part(self, start: int, stop: int) -> Range:
        return Range(max(start, self.start), min(stop, self.stop), self.is_held, self.changes)


class Unmade:
    """The ranges are in order, and neighbours that are alike are joined."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        self.ranges = list(ranges)
        self.size = sum(each.size for each in self.ranges)
        self.held = sum(each.size for each in self.ranges if each.is_held)
        self.cursors: dict[object, int] = {}  # by action under way: the first ProcId that it has yet to see
        # By `stop`, which making a range's first job leaves as it is. None is a range that is gone.
        self._unsaved: dict[int, Range | None] = {}
        self._no_idle_before = 0

    def within(self, start: int, stop: int, most: int) -> list[Range]:
        """The first `most` ranges between two ProcIds, cut to fit."""
        first = bisect_right(self.ranges, start, key=_STOP)
        parts = (each.part(start, stop) for each in self.ranges[first : first + most])
        return list(takewhile(lambda part: part.size > 0, parts))

    def next_to_make(self) -> Range:
        """Held jobs come last, since they would only take the room of those that can run."""
        if self.held == self.size:
            return self.ranges[0]
        index = bisect_right(self.ranges, self._no_idle_before, key=_STOP)
        while self.ranges[index].is_held:
            index += 1
        self._no_idle_before = self.ranges[index].start
        return self.ranges[index]

    def put(self, changed: list[Range]) -> None:
        """They are in order, and each lies within one of the present ranges."""
        start, stop = changed[0].start, changed[-1].stop
        first, last = (bisect_right(self.ranges, proc, key=_STOP) for proc in (start, stop - 1))
        middle, pending = [], changed[::-1]
        for old in self.ranges[first : last + 1]:
            rest = old.part(start, stop)
            while pending and pending[-1].start < rest.stop:
                new = pending.pop()
                middle += [rest.part(0, new.start), new]
                rest = rest.part(new.stop, stop)
            middle.append(rest)
        self._replace(start, stop, [each for each in middle if each.size])

    def drop(self, start: int, stop: int) -> None:
        self._replace(start, stop, [])

    def take_unsaved(self) -> dict[int, Range | None]:
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved

    def _replace(self, start: int, stop: int, middle: list[Range]) -> None:
        first = bisect_right(self.ranges, start - 1, key=_STOP)  # with a neighbour that touches
        end = bisect_right(self.ranges, stop, key=_STOP) + 1
        old = self.ranges[first:end]
        before = [each.part(0, start) for each in old if each.start < start]
        after = [each.part(stop, each.stop) for each in old if each.stop > stop]
        self.ranges[first:end] = new = _joined([*before, *middle, *after])
        for sign, ranges in ((-1, old), (1, new)):
            self.size += sign * sum(each.size for each in ranges)
            self.held += sign * sum(each.size for each in ranges if each.is_held)
        was, now = {each.stop: each for each in old}, {each.stop: each for each in new}
        self._unsaved |= {key: now.get(key) for key in was | now if was.get(key) != now.get(key)}
        if not all(each.is_held for each in middle):
            self._no_idle_before = min(self._no_idle_before, start)


def _joined(ranges: list[Range]) -> list[Range]:
    joined: list[Range] = []
    for each in ranges:
        last = joined[-1] if joined else None
        if last and (last.stop, last.is_held, last.changes) == (each.start, each.is_held, each.changes):
            joined[-1] = last._replace(stop=each.stop)
        else:
            joined.append(each)
    return joined
