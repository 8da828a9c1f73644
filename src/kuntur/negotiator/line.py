"""The order in which submitters are served.

The next slot goes to the group that has least for its quota, and within it to the submitter with the
least load times effective priority. Served one slot at a time, they end up with shares in inverse ratio
to their priorities, whatever the slots' kind, and what one cannot use falls to the others.
"""

from __future__ import annotations

from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from math import inf

from kuntur.negotiator.ledger import SLACK, Group, Submitter

Standing = tuple[bool, float]  # least goes first
# With none, whole-machine users whose share is about one job fall 3% short; with a half they get 8% too much.
WAIT_OFF_LOAD = 0.1


def standing(submitter: Submitter, giving_up: float = 0.0) -> Standing:
    """The next job counts in part: as far as brings the load towards the submitter's average use.

    So one whose share is a job and a half gets its second job half of the time, and in the long run
    neither large jobs nor small ones are favoured. Room is lost at once but takes hours to drain, so
    the time spent waiting for it is taken off that average, and a little of it off the load.
    """
    record, load = submitter.account.record, submitter.load - giving_up
    average = record.real_priority - submitter.account.waited
    least = load - WAIT_OFF_LOAD * submitter.account.waited
    counted = max(least, min(average, load + (giving_up or submitter.step)), SLACK)
    return load + SLACK >= record.floor, counted * submitter.priority


def fullness(group: Group, giving_up: float = 0.0) -> float:
    return (max(0.0, group.load - giving_up) + 0.5) / max(group.quota, SLACK)


def place_in_line(submitter: Submitter) -> tuple[object, ...]:
    return (*((fullness(group), group.name) for group in submitter.path), standing(submitter), submitter.name)


def lead(first: Submitter, second: Submitter, giving_up: float = 0.0) -> float:
    """Below 1 if `first` is served before `second`, once that has given up so much; less is sooner."""
    for ours, theirs in zip(first.path, second.path, strict=False):
        if ours is not theirs:
            return fullness(ours) / fullness(theirs, giving_up)
    (has_floor, value), (other_has_floor, other_value) = standing(first), standing(second, giving_up)
    if has_floor != other_has_floor:
        return inf if has_floor else 0.0
    return value / other_value


class Line:
    """Only the submitter that was taken out may change its load, until it is put back."""

    def __init__(self, root: Group, submitters: Iterable[Submitter]) -> None:
        self._root = root
        self._leaves: dict[Group, list[tuple[Standing, str, Submitter]]] = {}
        self._branches: dict[Group, list[tuple[float, int, Group]]] = {}
        self._taken: tuple[Group, ...] = ()
        for submitter in submitters:
            leaf = submitter.path[-1] if submitter.path else root
            self._leaves.setdefault(leaf, []).append((standing(submitter), submitter.name, submitter))
        for members in self._leaves.values():
            heapify(members)
        self._numbers: dict[Group, int] = {}
        self._arrange(root)

    def take(self) -> Submitter | None:
        if self._taken:
            self._restore_groups()
        group = self._root
        while group.children:
            if not self._branches[group]:
                return None
            group = heappop(self._branches[group])[2]
        if not self._leaves.get(group):
            return None
        submitter = heappop(self._leaves[group])[2]
        self._taken = submitter.path
        return submitter

    def put_back(self, submitter: Submitter) -> None:
        leaf = submitter.path[-1] if submitter.path else self._root
        heappush(self._leaves[leaf], (standing(submitter), submitter.name, submitter))

    def _arrange(self, group: Group) -> bool:
        if not group.children:
            return group in self._leaves
        self._numbers |= {child: number for number, child in enumerate(group.children)}
        waiting = [self._entry(child) for child in group.children if self._arrange(child)]
        self._branches[group] = sorted(waiting)
        return bool(waiting)

    def _entry(self, group: Group) -> tuple[float, int, Group]:
        return fullness(group), self._numbers[group], group

    def _restore_groups(self) -> None:
        path, self._taken = (self._root, *self._taken), ()
        for depth in range(len(path) - 1, 0, -1):
            group = path[depth]
            if self._branches.get(group) or self._leaves.get(group):
                heappush(self._branches[path[depth - 1]], self._entry(group))
