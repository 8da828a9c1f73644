"""Flocking: each pool of FLOCK_TO is asked for what the one before it has answered that it cannot place."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from kuntur.schedd.classes import LOCAL_SUBMITTERS, JobClasses
from kuntur.schedd.effects import Effect, ToCollector
from kuntur.schedd.job_class import Order
from kuntur.wire.messages.pool import ClassDemand, Demand, Overflow

HOME = ""
PATIENCE_SECONDS = 15.0  # for a pool's answer; then its jobs are offered onwards all the same
PACE_SECONDS = 0.1


@dataclass(slots=True)
class Pool:
    address: str
    is_connected: bool = False
    version: int = 0  # of its Significant
    told: dict[int, tuple[int, Order]] | None = None  # None until it has had a snapshot
    overflow: dict[int, int] = field(default_factory=dict)
    unanswered: dict[int, float] = field(default_factory=dict)  # classes, and since when


class Flock:
    def __init__(self, classes: JobClasses) -> None:
        self.due: float | None = None
        self.pools = {HOME: Pool(HOME)}
        self._classes = classes
        self._settled: list[str] = []

    @property
    def is_on(self) -> bool:
        return len(self.pools) > 1

    def reconfigure(self, addresses: list[str]) -> None:
        self.pools = {address: self.pools.get(address) or Pool(address) for address in (HOME, *addresses)}
        self.stir()

    def on_link(self, address: str, *, is_connected: bool) -> None:
        if address in self.pools:
            self.pools[address] = Pool(address, is_connected)
            self.stir()

    def on_significant(self, address: str, version: int) -> None:
        if pool := self.pools.get(address):
            pool.version, pool.told, pool.overflow = version, None, {}
            self.stir()

    def on_overflow(self, address: str, message: Overflow) -> None:
        if pool := self.pools.get(address):
            pool.overflow = message.counts
            self.stir()

    def on_demand(self, demand: Demand, steady: float) -> Demand:
        """What the home pool is about to be told, with the wish for its answer."""
        self._settled += demand.settled  # each negotiator knows its own claims
        self.due = min(steady + PACE_SECONDS, steady + PACE_SECONDS if self.due is None else self.due)
        return replace(demand, flocks=True)

    def advance(self, steady: float, taking_jobs: bool) -> list[Effect]:
        if self.due is None or steady < self.due:
            return []
        self.due = None
        wanted = {
            number: jobs.idle
            for number, jobs in self._classes.by_id.items()
            if taking_jobs and jobs.submitter not in LOCAL_SUBMITTERS
        }
        effects: list[Effect] = []
        for previous, pool in pairwise(self.pools.values()):
            wanted = self._left_by(previous, wanted, steady)
            if pool.is_connected and (demand := self._news(pool, wanted)):
                effects.append(ToCollector(demand, pool.address))
        self._settled = []
        return effects

    def stir(self) -> None:
        self.due = 0.0 if self.is_on else None

    def _left_by(self, pool: Pool, wanted: dict[int, int], steady: float) -> dict[int, int]:
        if pool.address != HOME and not pool.is_connected:
            return wanted
        pool.unanswered = {
            number: pool.unanswered.get(number, steady) for number in wanted if number not in pool.overflow
        }
        left = {}
        for number, count in wanted.items():
            if number in pool.overflow:
                left[number] = min(count, pool.overflow[number])
            elif (end := pool.unanswered[number] + PATIENCE_SECONDS) <= steady:
                left[number] = count
            else:
                self.due = min(end, self.due or end)
        return left

    def _news(self, pool: Pool, wanted: dict[int, int]) -> Demand | None:
        is_snapshot, told = pool.told is None, pool.told or {}
        changes = [ClassDemand(number, 0) for number in told if wanted.get(number, 0) <= 0]
        pool.told = {}
        for number, count in wanted.items():
            if count > 0:
                jobs = self._classes.by_id[number]
                pool.told[number] = _, order = count, jobs.head()[0]
                if told.get(number) != pool.told[number]:
                    ad = None if number in told else dict(jobs.signature)
                    changes.append(ClassDemand(number, count, jobs.submitter, order, ad))
        if changes or is_snapshot or self._settled:
            return Demand(changes, self._settled, is_snapshot, pool.version, flocks=True)
        return None
