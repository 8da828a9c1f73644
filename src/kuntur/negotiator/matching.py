"""One pass: free room goes to the waiting jobs, a slot at a time and in the order of the line."""

from __future__ import annotations

from kuntur.daemon.clock import Now
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.holds import Holds
from kuntur.negotiator.ledger import Submitter
from kuntur.negotiator.line import Line
from kuntur.negotiator.market import Market
from kuntur.negotiator.slots import Slot

MAX_HOLD_CANDIDATES = 32


class Pass:
    def __init__(self, market: Market, holds: Holds, now: Now) -> None:
        self._market = market
        self._holds = holds
        self._now = now
        self._positions: dict[Submitter, int] = {}
        self._passed_over: list[JobClass] = []  # found no room, in the order of their turns
        self._vetted = 0  # so many of those are known to fit an empty slot

    def run(self) -> bool:
        """True if it stopped early, and another should follow."""
        market, now = self._market, self._now
        self._holds.drop_needless(now)
        self._holds.serve(now)
        if not market.slots.free.rooms or not market.demands.waiting:
            return False
        for waiting in market.demands.waiting:
            market.ledger.refresh(waiting, now)
        line = Line(market.ledger.root, market.demands.waiting)
        for _ in range(market.offers.allowance):
            while market.slots.free.rooms and (submitter := line.take()):
                if self._serve(submitter):
                    line.put_back(submitter)
                    break
            else:
                before = len(self._holds.by_slot)
                self._holds.drop_needless(now)
                return len(self._holds.by_slot) < before
        return True

    def _serve(self, submitter: Submitter) -> bool:
        market, now = self._market, self._now
        classes = submitter.classes
        for position in range(self._positions.get(submitter, 0), len(classes)):
            jobs = classes[position]
            if not market.is_ready(jobs, now):
                continue
            if jobs.limits and now.steady < market.complete_at:
                return False  # it is a short wait, and the submitter's later jobs keep their places
            while placement := market.find_room(jobs, now):
                if not self._hold_for_another(placement.slot, jobs):
                    market.offers.make(jobs, placement, now)
                    self._positions[submitter] = position
                    return True
            self._passed_over.append(jobs)
        return False

    def _hold_for_another(self, slot: Slot, taker: JobClass) -> bool:
        if not self._passed_over or not slot.partitionable or not self._holds.within_bound(1):
            return False
        self._vet()
        return self._holds.try_hold(self._passed_over[: self._vetted], slot, taker, self._now)

    def _vet(self) -> None:
        market, passed = self._market, self._passed_over
        while self._vetted < min(len(passed), MAX_HOLD_CANDIDATES):
            jobs = passed[self._vetted]
            placement = market.on_empty_slot(jobs)
            if placement and market.admits(jobs, placement, self._now):
                self._vetted += 1
            else:
                del passed[self._vetted]
