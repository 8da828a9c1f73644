"""Room that is held for a large job.

A slot is held at the moment when a job from further back in the line would take room on it that is too
small for a job ahead. Its claims then end with their jobs, and the large job gets the room that gathers.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain, takewhile

from kuntur.daemon.clock import Now
from kuntur.jobs.resources import STANDARD, share_of
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.effects import Log
from kuntur.negotiator.ledger import SLACK
from kuntur.negotiator.line import lead
from kuntur.negotiator.market import Market, place
from kuntur.negotiator.offers import Placement
from kuntur.negotiator.slots import Slot

FAR_AHEAD = 0.5  # breaking a hold wastes what has drained, so it takes a clear lead
AHEAD = 0.95  # draining idles cores, which a near tie is not worth
MAX_RESTING_SLOTS = 10_000


@dataclass(frozen=True, slots=True)
class Hold:
    jobs: JobClass
    weight: float
    since: float


def outranks(first: JobClass, second: JobClass, patience: float, now: Now) -> bool:
    """Whether a submitter's `second` class must wait while room is made for its `first`."""
    if first.order[0] != second.order[0]:
        return first.order[0] < second.order[0]
    return first.order < second.order and now.steady - first.stuck_since >= patience


class Holds:
    def __init__(self, market: Market) -> None:
        self._market = market
        self.by_slot: dict[Slot, Hold] = {}
        self.weight = 0.0
        self._resting: dict[str, float] = {}  # slots that did not drain in time, and until when

    def within_bound(self, weight: float) -> bool:
        """One hold is always allowed, or a small pool could have none."""
        fraction = self._market.policy.max_held_fraction
        return fraction > 0 and (
            not self.by_slot or self.weight + weight <= fraction * self._market.slots.weight
        )

    def may_hold(self, slot: Slot, weight: float, now: Now) -> bool:
        return self.within_bound(weight) and self._resting.get(slot.name, 0.0) <= now.steady

    def try_hold(self, passed_over: list[JobClass], slot: Slot, taker: JobClass, now: Now) -> bool:
        """Hold `slot` for the first of these that is owed it sooner than `taker`."""
        for jobs in passed_over:
            if placement := self._owed(jobs, slot, taker, now):
                # Those behind wait too, or their smaller holds would always fill the bound first.
                if not self.may_hold(slot, placement.weight, now):
                    return False
                self.by_slot[slot] = Hold(jobs, placement.weight, now.steady)
                self._count(slot, self.by_slot[slot], +1, now)
                self._market.slots.changed_holds.pop(slot, None)
                self._end_claims(slot, jobs)
                return True
        return False

    def serve(self, now: Now) -> None:
        """Give the held slots that have changed to their jobs, where those now fit."""
        market = self._market
        changed, market.slots.changed_holds = market.slots.changed_holds, {}
        for slot in changed:
            if (hold := self.by_slot.get(slot)) is None:
                continue
            jobs = hold.jobs
            verdict = market.verdict_if_emptied(jobs, slot, now) if market.is_ready(jobs, now) else None
            placement = place(jobs, slot.room, verdict) if verdict and slot.room else None
            if verdict and not placement and (slot.claims or slot.offered):
                self._end_claims(slot, jobs)
                continue
            self.drop(slot, now)
            if placement and market.admits(jobs, placement, now):
                market.offers.make(jobs, placement, now)

    def drop_needless(self, now: Now) -> None:
        for slot, hold in reversed(list(self.by_slot.items())):
            if hold.jobs.holds > hold.jobs.wanted or not self._market.is_ready(hold.jobs, now):
                self.drop(slot, now)

    def review(self, front: list[JobClass], now: Now) -> bool:
        """Give up holds that are stuck, or in the way of the front of the line. True if any was."""
        before, limit = len(self.by_slot), self._market.policy.max_hold_seconds
        for slot, hold in list(self.by_slot.items()):
            if now.steady - hold.since >= limit:
                if len(self._resting) >= MAX_RESTING_SLOTS:
                    self._resting.clear()
                self._resting[slot.name] = now.steady + limit
                self._market.effects.append(
                    Log(f"{slot.name} did not drain for job {hold.jobs.next_job} in {limit:g} s")
                )
                self.drop(slot, now)
            elif slot.room and self._is_in_the_way(slot, hold, front, now):
                self.drop(slot, now)
        return len(self.by_slot) < before

    def drop(self, slot: Slot, now: Now) -> None:
        self._count(slot, self.by_slot.pop(slot), -1, now)

    def _owed(self, jobs: JobClass, slot: Slot, taker: JobClass, now: Now) -> Placement | None:
        market, among_its_own = self._market, jobs.submitter is taker.submitter
        if among_its_own:
            ahead = outranks(jobs, taker, market.policy.hold_after_seconds, now)
        else:
            ahead = lead(jobs.submitter, taker.submitter) <= AHEAD
        verdict = market.verdict_if_emptied(jobs, slot, now) if ahead and jobs.holds < jobs.wanted else None
        placement = verdict and place(jobs, market.slots.whole.rooms[slot.name], verdict)
        if (
            not placement
            or not market.admits(jobs, placement, now)
            or _can_do_without(placement, among_its_own)
        ):
            return None
        return placement

    def _is_in_the_way(self, slot: Slot, hold: Hold, front: list[JobClass], now: Now) -> bool:
        market, holder = self._market, hold.jobs.submitter
        others = (jobs for jobs in front if jobs.submitter is not holder)
        for jobs in chain(
            takewhile(lambda jobs: lead(jobs.submitter, holder, hold.weight) < FAR_AHEAD, others),
            takewhile(lambda jobs: jobs.order[0] < hold.jobs.order[0], holder.classes),
        ):
            verdict = market.verdict_if_emptied(jobs, slot, now) if market.is_ready(jobs, now) else None
            placement = place(jobs, slot.room, verdict) if verdict and slot.room else None
            if placement and market.admits(jobs, placement, now):
                return True
        return False

    def _end_claims(self, slot: Slot, jobs: JobClass) -> None:
        for claim in slot.claims:
            self._market.end_claim(claim, f"room is being made for a larger job of {jobs.submitter.name}")

    def _count(self, slot: Slot, hold: Hold, sign: int, now: Now) -> None:
        hold.jobs.holds += sign
        self.weight = max(self.weight + sign * hold.weight, SLACK) if self.by_slot else 0.0
        self._market.ledger.add_held(hold.jobs.submitter, sign * hold.weight, now)
        slot.held = sign > 0
        self._market.slots.refresh(slot)


def _can_do_without(placement: Placement, among_its_own: bool) -> bool:
    """Whether the job will simply follow one that is no smaller, so that holding the free room gains nothing.

    Against other users that is so only if it waits for something like a GPU: it may be owed more cores.
    """
    slot, needs = placement.slot, placement.share.amounts
    free = share_of(slot.room.ad).amounts if slot.room else {}
    if not among_its_own and all(free.get(name, 0) >= needs[name] for name in needs.keys() - STANDARD):
        return False
    shares = chain(slot.offered.values(), (share_of(claim.ad) for claim in slot.claims))
    return any(
        all(share.amounts.get(name, 0) >= amount for name, amount in needs.items()) for share in shares
    )
