"""All that the negotiator knows of the pool, and the questions that every step asks of it."""

from __future__ import annotations

from math import inf

from kuntur.daemon.clock import Now
from kuntur.jobs.resources import STANDARD, Share, carve
from kuntur.negotiator.accounts import AccountRecord
from kuntur.negotiator.demand import Demands, JobClass
from kuntur.negotiator.effects import Effect
from kuntur.negotiator.finder import Finder, Refused, Verdict
from kuntur.negotiator.index import Room
from kuntur.negotiator.ledger import SLACK, Ledger
from kuntur.negotiator.offers import Offers, Placement
from kuntur.negotiator.policy import Policy
from kuntur.negotiator.reads import SignificantNames
from kuntur.negotiator.slots import Claim, Slot, Slots, weigh
from kuntur.wire.messages.matching import EndClaimAt


class Market:
    def __init__(self, policy: Policy, records: list[AccountRecord], incarnation: str, now: Now) -> None:
        self.policy = policy
        self.effects: list[Effect] = []
        self.significant = SignificantNames(policy)
        self.ledger = Ledger(policy, records, now)
        self.slots = Slots(policy, self.ledger, self.significant)
        self.demands = Demands(self.ledger)
        self.offers = Offers(incarnation, self.ledger, self.slots, self.effects)
        self.complete_at = inf  # until then, claims may be running that the collector has not heard of

    def adopt(self, policy: Policy, now: Now) -> None:
        self.policy = policy
        self.significant.adopt(policy)
        self.ledger.adopt(policy, now)
        self.slots.adopt(policy)

    def free_finder(self, jobs: JobClass) -> Finder:
        if jobs.free is None:
            jobs.free = Finder(jobs.ad, jobs.reads, jobs.volatile, self.slots.free)
        return jobs.free

    def whole_finder(self, jobs: JobClass) -> Finder:
        if jobs.whole is None:
            jobs.whole = Finder(jobs.ad, jobs.reads, jobs.volatile, self.slots.whole)
        return jobs.whole

    def is_ready(self, jobs: JobClass, now: Now) -> bool:
        """Whether the class wants a slot, and its schedd is there to take one."""
        schedd = jobs.schedd
        return (
            jobs.wanted > 0
            and schedd.significant_version == self.significant.version
            and schedd.silent_until <= now.steady
        )

    def find_room(self, jobs: JobClass, now: Now) -> Placement | None:
        """The best free room that the class matches and may have."""
        if not self.ledger.admits(jobs.submitter, 2 * SLACK, jobs.limits):
            return None
        finder = self.free_finder(jobs)
        avoided = self.avoided_by(jobs)
        last_resort: Placement | None = None

        def accept(room: Room, verdict: Verdict) -> Placement | None:
            nonlocal last_resort
            if self.offers.setbacks.bars(jobs, room.slot.name, now.steady):
                return None
            if room.slot.startd.name in avoided:
                finder.volatile = True  # the other machines may leave
                return None
            placement = place(jobs, room, verdict)
            if placement and not self.admits(jobs, placement, now):
                raise Refused
            if placement and room.slot.startd.name in jobs.schedd.unreached_by:
                last_resort = last_resort or placement
                return None
            return placement

        placement = finder.best(accept)
        if last_resort:
            finder.forget_refusals()
            placement = placement or last_resort
        # A new view may have found that slots read more of a job than its class tells.
        return placement if self.is_ready(jobs, now) else None

    def admits(self, jobs: JobClass, placement: Placement, now: Now) -> bool:
        if placement.limits and now.steady < self.complete_at:
            return False
        return self.ledger.admits(jobs.submitter, placement.weight, placement.limits)

    def could_run(self, jobs: JobClass) -> bool:
        """Whether some slot would take the job if emptied."""
        return self.on_empty_slot(jobs) is not None

    def avoided_by(self, jobs: JobClass) -> tuple[str, ...]:
        """The machines of its latest failures: as many as leaves it another that could run it."""
        for start in range(len(jobs.failed_on)):
            if self.on_empty_slot(jobs, avoided := jobs.failed_on[start:]):
                return avoided
        return ()

    def on_empty_slot(self, jobs: JobClass, avoided: tuple[str, ...] = ()) -> Placement | None:
        def accept(room: Room, verdict: Verdict) -> Placement | None:
            return None if room.slot.startd.name in avoided else place(jobs, room, verdict)

        finder = self.whole_finder(jobs)
        known = jobs.on_empty_slot.get(avoided)
        if known is None or known[0] != finder.stamp:
            found = finder.best(accept)
            if avoided:
                finder.forget_refusals()
            known = jobs.on_empty_slot[avoided] = finder.stamp, found
        return known[1]

    def verdict_if_emptied(self, jobs: JobClass, slot: Slot, now: Now) -> Verdict | None:
        """None unless it is worth making room for the class on this slot."""
        if slot.gone or slot.startd.silent or self.offers.setbacks.bars(jobs, slot.name, now.steady):
            return None
        if slot.startd.name in self.avoided_by(jobs):
            return None
        return self.whole_finder(jobs).verdict_on(slot.name)

    def end_claim(self, claim: Claim, reason: str) -> None:
        if not claim.ending:
            self.slots.mark_ending(claim)
            self.effects.append(EndClaimAt(claim.slot.startd.name, claim.name, reason))


def place(jobs: JobClass, room: Room, verdict: Verdict) -> Placement | None:
    share = verdict.share
    if share is None or not _leaves_some(room, share):
        share = carve(jobs.ad, room.ad)
        if (
            share
            and _leaves_some(room, share)
            and not any(map(share.amounts.get, share.amounts.keys() - STANDARD))
        ):
            verdict.share = share
    return Placement(room.slot, share, weigh(room.ad, share), verdict.limits) if share else None


def _leaves_some(room: Room, share: Share) -> bool:
    """Then it is a part of a partitionable slot, and no rounding was cut short."""
    amounts = share.amounts
    return (
        amounts["Cpus"] < room.entry[0] and amounts["Memory"] < room.entry[1] and amounts["Disk"] < room.disk
    )
