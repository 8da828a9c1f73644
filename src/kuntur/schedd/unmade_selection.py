"""Which of a cluster's unmade jobs a request means. Jobs that surely agree are judged together."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from kuntur.classad import AdText, Expr, is_true
from kuntur.errors import KunturError
from kuntur.schedd.factories import Factories
from kuntur.schedd.model import Cluster, Job
from kuntur.schedd.selection import Selection
from kuntur.schedd.unmade import Range, Unmade

RANGES_PER_STEP = 100
MAX_VERDICTS_KEPT = 1000


class Effect(NamedTuple):
    """Of an action on an unmade job."""

    outcome: str
    changes: AdText  # all that its range is to have


class _Verdict(NamedTuple):
    """What holds for every job that has had the same changes."""

    changes: AdText
    is_selected: bool | None  # None if that differs from job to job
    effect: Effect | None  # likewise

    @property
    def settles_all(self) -> bool:
        return self.is_selected is False or bool(self.is_selected and self.effect)


class UnmadeSelection:
    def __init__(
        self,
        factories: Factories,
        cluster: Cluster,
        selection: Selection,
        act: Callable[[Job], str],
        reads: Collection[str] | None,
    ) -> None:
        """`act` changes a stand-in's ad, and depends on the attributes in `reads`; None is any."""
        assert cluster.unmade is not None
        self._factories, self._cluster, self._selection = factories, cluster, selection
        self._act, self._reads = act, reads
        self._unmade: Unmade = cluster.unmade
        self._is_whole = selection.covers(cluster.id, cluster.owner)
        self._conditions = selection.constraint.conjuncts() if selection.constraint else []
        self._verdicts: dict[int, _Verdict] = {}  # by the identity of the changes, which each keeps alive
        self._last_changes: AdText = {}

    def judges_singly_more_than(self, limit: int) -> bool:
        if not self._is_whole or self._unmade.size <= limit:
            return False
        large = (part for part in self._unmade.ranges if part.size > RANGES_PER_STEP)
        return sum(part.size for part in large if not self._verdict(part).settles_all) > limit

    def walk(self) -> Iterator[tuple[list[tuple[Range, Effect]], int]]:
        """Selected ranges, and the ProcId up to which it has looked. The ranges may change between two."""
        named = sorted(self._selection.procs.get(self._cluster.id, ()))
        for start, stop in [(0, self._cluster.size)] if self._is_whole else [(n, n + 1) for n in named]:
            while parts := self._unmade.within(start, stop, RANGES_PER_STEP):
                chosen, start = self._step(parts)
                yield chosen, start

    def _step(self, parts: list[Range]) -> tuple[list[tuple[Range, Effect]], int]:
        chosen: list[tuple[Range, Effect]] = []
        left = RANGES_PER_STEP
        for part in parts:
            if (verdict := self._verdict(part)).settles_all:
                chosen += [(part, verdict.effect)] if verdict.is_selected and verdict.effect else []
                continue
            for proc in range(part.start, part.stop):
                one = Range(proc, proc + 1, part.is_held, part.changes)
                job = self._factories.stand_in(self._cluster, one)
                if self._selection.accepts(job.ad):
                    chosen.append((one, verdict.effect or self._effect(job)))
                if not (left := left - 1):
                    return chosen, one.stop
        return chosen, parts[-1].stop

    def _verdict(self, part: Range) -> _Verdict:
        if (verdict := self._verdicts.get(id(part.changes))) is None:
            if len(self._verdicts) >= MAX_VERDICTS_KEPT:
                del self._verdicts[next(iter(self._verdicts))]
            verdict = self._verdicts[id(part.changes)] = self._judge(part)
        return verdict

    def _judge(self, part: Range) -> _Verdict:
        settled = [each for each in self._conditions if self._is_settled(part, each)]
        job = self._factories.stand_in(self._cluster, part, is_typical=True)
        if not all(is_true(each.evaluate(self._selection.view(job.ad))) for each in settled):
            return _Verdict(part.changes, False, None)
        is_selected = self._selection.accepts(job.ad) if len(settled) == len(self._conditions) else None
        is_alike = self._reads is not None and self._factories.agree_on(self._cluster, part, self._reads)
        try:
            return _Verdict(part.changes, is_selected, self._effect(job) if is_alike else None)
        except KunturError:  # an edit that these jobs cannot take is refused only once one is selected
            return _Verdict(part.changes, is_selected, None)

    def _is_settled(self, part: Range, condition: Expr) -> bool:
        names = [name for _, name in condition.references]
        return not condition.volatile and self._factories.agree_on(self._cluster, part, names)

    def _effect(self, job: Job) -> Effect:
        outcome = self._act(job)
        if (changes := job.ad.texts(inherited=False)) != self._last_changes:
            self._last_changes = changes  # so that ranges share what is equal
        return Effect(outcome, self._last_changes)
