"""Which of a cluster's unmade jobs a request means. Jobs that surely agree are judged together."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from kuntur.classad import Expr, is_true
from kuntur.schedd.factories import Factories
from kuntur.schedd.model import Cluster, Job
from kuntur.schedd.selection import Selection
from kuntur.schedd.unmade import Range, Unmade

RANGES_PER_STEP = 100

Group = tuple[Range, Job]  # with a stand-in for each of its jobs


class UnmadeSelection:
    """`reads` are the attributes on which an action's effect depends; None is any."""

    def __init__(
        self, factories: Factories, cluster: Cluster, selection: Selection, reads: Collection[str] | None
    ) -> None:
        assert cluster.unmade is not None
        self._factories, self._cluster, self._selection, self._reads = factories, cluster, selection, reads
        self._unmade: Unmade = cluster.unmade
        self._is_whole = selection.covers(cluster.id, cluster.owner)
        self._conditions = selection.constraint.conjuncts() if selection.constraint else []

    def judges_singly_more_than(self, limit: int) -> bool:
        if not self._is_whole or self._unmade.size <= limit:
            return False
        large = (part for part in self._unmade.ranges if part.size > RANGES_PER_STEP)
        return sum(part.size for part in large if self._as_one(part) is None) > limit

    def walk(self) -> Iterator[tuple[list[Group], int]]:
        """Selected groups, and the ProcId up to which it has looked. The ranges may change between two."""
        named = sorted(self._selection.procs.get(self._cluster.id, ()))
        for start, stop in [(0, self._cluster.size)] if self._is_whole else [(n, n + 1) for n in named]:
            while parts := self._unmade.within(start, stop, RANGES_PER_STEP):
                groups, start = self._step(parts)
                yield groups, start

    def _step(self, parts: list[Range]) -> tuple[list[Group], int]:
        groups: list[Group] = []
        left = RANGES_PER_STEP
        for part in parts:
            if (found := self._as_one(part)) is None:
                stop = min(part.stop, part.start + left)
                found = [*filter(None, (self._single(part.part(n, n + 1)) for n in range(part.start, stop)))]
                left -= stop - part.start
                if not left:
                    return groups + found, stop
            groups += found
        return groups, parts[-1].stop

    def _single(self, part: Range) -> Group | None:
        job = self._factories.stand_in(self._cluster, part)
        return (part, job) if self._selection.accepts(job.ad) else None

    def _as_one(self, part: Range) -> list[Group] | None:
        """The whole range or nothing of it; None if its jobs have to be judged one by one."""
        if part.size == 1:
            return None
        settled = [each for each in self._conditions if self._is_settled(part, each)]
        job = self._factories.stand_in(self._cluster, part, is_typical=True)
        if not all(is_true(each.evaluate(job.ad)) for each in settled):
            return []
        if len(settled) < len(self._conditions) or self._reads is None:
            return None
        if not self._factories.agree_on(self._cluster, part, self._reads):
            return None
        return [(part, job)] if self._selection.accepts(job.ad) else []

    def _is_settled(self, part: Range, condition: Expr) -> bool:
        names = [name for _, name in condition.references]
        return not condition.volatile and self._factories.agree_on(self._cluster, part, names)
