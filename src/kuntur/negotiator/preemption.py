"""Evicting running jobs: for one that the machine ranks higher, for a submitter who is owed the slot, or
for a job that asks for the room that they have borrowed.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, islice
from math import isnan

from kuntur.classad import ClassAd, is_true
from kuntur.daemon.clock import Now
from kuntur.jobs.resources import Share, carve, restore, restore_borrowed, share_of, subtract
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.effects import Log
from kuntur.negotiator.finder import Verdict, judge
from kuntur.negotiator.holds import Holds
from kuntur.negotiator.ledger import NO_GROUP, Submitter
from kuntur.negotiator.line import lead
from kuntur.negotiator.market import Market
from kuntur.negotiator.offers import Placement
from kuntur.negotiator.reads import slot_for_matching
from kuntur.negotiator.slots import Claim, Slot, weigh

STEPS_A_REVIEW = 5000
SLOTS_A_CLASS = 500

Cost = tuple[
    bool, float, float
]  # by priority and not by rank; -PREEMPTION_RANK; -JobStart, as the young lose least


class Preemption:
    def __init__(self, market: Market, holds: Holds, now: Now) -> None:
        self._market = market
        self._holds = holds
        self._policy = market.policy
        self._now = now
        self._steps = 0

    def run(self, front: list[JobClass]) -> None:
        for jobs in front:
            if self._steps >= STEPS_A_REVIEW or not self._market.offers.may_preempt:
                return
            if jobs.next_preemption <= self._now.steady and not self._has_unknown_victims(jobs.submitter):
                before = self._steps
                if not self._serve(jobs) and self._steps - before >= SLOTS_A_CLASS:
                    jobs.next_preemption = (
                        self._now.steady + self._policy.interval
                    )  # let those behind have a turn

    def _has_unknown_victims(self, submitter: Submitter) -> bool:
        """An earlier negotiator may have evicted for these very jobs."""
        offers = self._market.offers.open
        return any(victim.ad.get_str("PreemptingClaim", "") not in offers for victim in submitter.victims)

    def _serve(self, jobs: JobClass) -> bool:
        market, served = self._market, False
        plans = [plan for slot in self._slots_to_try(jobs) if (plan := self._plan(jobs, slot))]
        for _, first in sorted(plans, key=lambda plan: plan[0]):
            # Each eviction changes who is owed what, so every plan is made again.
            while jobs.wanted > 0 and market.offers.may_preempt and (plan := self._plan(jobs, first.slot)):
                placement = plan[1]
                names = ", ".join(sorted({victim.submitter.name for victim in placement.victims}))
                text = f"job {jobs.next_job} of {jobs.submitter.name} preempts {names} on {first.slot.name}"
                market.effects.append(Log(text))
                market.offers.make(jobs, placement, self._now)
                served = True
        return served

    def _slots_to_try(self, jobs: JobClass) -> list[Slot]:
        slots = self._market.slots
        by_priority = self._policy.preemption_requirements is not None

        def every() -> Iterable[Slot]:
            return (room.slot for room in slots.whole.rooms.values()) if by_priority else some

        some = slots.ranking | slots.lending if jobs.takes_back else slots.ranking
        total = len(slots.whole.rooms) if by_priority else len(some)
        start = jobs.preemption_offset % total if total else 0
        jobs.preemption_offset = start + SLOTS_A_CLASS if total > SLOTS_A_CLASS else 0
        return list(islice(chain(every(), every()), start, start + min(total, SLOTS_A_CLASS)))

    def _plan(self, jobs: JobClass, slot: Slot) -> tuple[tuple[object, ...], Placement] | None:
        self._steps += 1
        if not slot.claims or not (verdict := self._market.verdict_if_emptied(jobs, slot, self._now)):
            return None
        self._steps += len(slot.claims)
        costs = {claim: cost for claim in slot.claims if (cost := self._cost(jobs, claim, verdict))}
        if (hold := self._holds.by_slot.get(slot)) and hold.jobs is not jobs:
            # Only the machine's own rank comes before the job for which it is held.
            costs = {claim: cost for claim, cost in costs.items() if not cost[0]}
        placement = (
            self._choose_victims(jobs, slot, sorted(costs, key=costs.__getitem__), costs) if costs else None
        )
        if placement is None and not (hold and hold.jobs is not jobs):
            placement = self._take_back(jobs, slot, verdict)
            costs = dict.fromkeys(slot.claims, (False, 0.0, 0.0))
        if placement is None or not self._market.admits(jobs, placement, self._now):
            return None
        worst = max(costs[victim] for victim in placement.victims)
        return (verdict.ranks, worst[:2], len(placement.victims), worst[2]), placement

    def _take_back(self, jobs: JobClass, slot: Slot, verdict: Verdict) -> Placement | None:
        """Only for a job that would fit if nothing were borrowed. Those furthest over their requests go."""
        if not jobs.takes_back or slot not in self._market.slots.lending or slot.offered:
            return None
        whole = slot.ad.copy()
        restore_borrowed(whole, [claim.ad for claim in slot.claims])
        wanted = carve(jobs.ad, whole)
        short = [
            name for name in jobs.takes_back if wanted and wanted.amounts[name] > slot.ad.get_int(name, 0)
        ]
        if not short or self._place(jobs, slot, []):
            return None
        loans = {
            claim: loan
            for claim in slot.claims
            if any(loan := [claim.ad.get_int(f"Borrowed{name}", 0) for name in short])
            and _may_evict(claim, verdict)
            and not _is_of_cluster(claim, jobs)
        }
        victims = sorted(loans, key=loans.__getitem__, reverse=True)
        placements = (self._place(jobs, slot, victims[: count + 1]) for count in range(len(victims)))
        return next(filter(None, placements), None)

    def _choose_victims(
        self, jobs: JobClass, slot: Slot, candidates: list[Claim], costs: dict[Claim, Cost]
    ) -> Placement | None:
        victims: list[Claim] = []
        for claim in candidates:
            lost = (
                sum(victim.weight for victim in victims if victim.submitter is claim.submitter) + claim.weight
            )
            if costs[claim][0] and lead(jobs.submitter, claim.submitter, lost) >= 1:
                continue
            victims.append(claim)
            if placement := self._place(jobs, slot, victims):
                for spared in victims[:-1]:
                    others = [victim for victim in placement.victims if victim is not spared]
                    placement = self._place(jobs, slot, others) or placement
                return placement
        return None

    def _place(self, jobs: JobClass, slot: Slot, victims: list[Claim]) -> Placement | None:
        ad = slot.ad.copy()
        freed = [share_of(victim.ad) for victim in victims]
        if slot.partitionable:
            for offered in slot.offered.values():
                subtract(ad, offered)
            for share in freed:
                restore(ad, share)
            restore_borrowed(ad, [victim.ad for victim in victims])
        verdict = judge(jobs.ad, slot_for_matching(ad, self._policy))
        needed = carve(jobs.ad, ad) if verdict else None
        if verdict is None or needed is None:
            return None
        return Placement(slot, _beyond(needed, freed), weigh(ad, needed), verdict.limits, tuple(victims))

    def _cost(self, jobs: JobClass, claim: Claim, verdict: Verdict) -> Cost | None:
        """None if the claim may not be preempted for this class."""
        if not _may_evict(claim, verdict):
            return None
        by_priority = not verdict.machine_rank > claim.ad.get_float("CurrentRank", 0.0)
        requirements, ranking = self._policy.preemption_requirements, self._policy.preemption_rank
        if by_priority and (requirements is None or not _is_owed(jobs.submitter, claim)):
            return None
        newcomer = _standing_ad("Submitter", jobs.submitter, jobs.ad)
        occupant = _standing_ad("Remote", claim.submitter, ClassAd(newcomer.texts(inherited=False), claim.ad))
        if by_priority and requirements and not is_true(requirements.evaluate(occupant, newcomer)):
            return None
        value = ranking.evaluate(occupant, newcomer) if ranking else 0
        preference = float(value) if isinstance(value, int | float) and not isnan(value) else 0.0
        return by_priority, -preference, -claim.ad.get_float("JobStart", 0.0)


def _may_evict(claim: Claim, verdict: Verdict) -> bool:
    return not (
        claim.successor or claim.evicting or verdict.machine_rank < claim.ad.get_float("CurrentRank", 0.0)
    )


def _is_of_cluster(claim: Claim, jobs: JobClass) -> bool:
    """A job gains nothing by stopping its like, since it would borrow as much."""
    cluster = claim.ad.get_str("JobId", "").partition(".")[0]
    return cluster == str(jobs.order[1]) and claim.ad.get_str("RemoteScheddName") == jobs.schedd.name


def _is_owed(submitter: Submitter, claim: Claim) -> bool:
    occupant = claim.submitter
    if occupant is submitter or (occupant.path == submitter.path and submitter.priority >= occupant.priority):
        return False
    return lead(submitter, occupant, claim.weight) < 1


def _standing_ad(prefix: str, submitter: Submitter, parent: ClassAd) -> ClassAd:
    ad, group = ClassAd(None, parent), submitter.group
    ad.set(f"{prefix}UserPrio", submitter.priority)
    ad.set(f"{prefix}UserResourcesInUse", submitter.load)
    ad.set(f"{prefix}NegotiatingGroup", group.name if group else NO_GROUP)
    if group:
        ad.set(f"{prefix}Group", group.name)
        ad.set(f"{prefix}GroupResourcesInUse", group.load)
        ad.set(f"{prefix}GroupQuota", group.quota)
    return ad


def _beyond(needed: Share, freed: list[Share]) -> Share:
    """The part of `needed` that the victims do not bring."""
    amounts = {
        name: max(0, amount - sum(share.amounts.get(name, 0) for share in freed))
        for name, amount in needed.amounts.items()
    }
    units = {
        name: [unit for unit in units if not any(unit in share.units.get(name, ()) for share in freed)]
        for name, units in needed.units.items()
    }
    return Share(amounts, units)
