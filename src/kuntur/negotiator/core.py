"""What the negotiator decides, and when.

An event only notes what changed and raises a flag, so a burst costs one pass. A pass hands out free room
at once. A review, which takes room back, follows no more than twice a second.
"""

from __future__ import annotations

from itertools import islice
from math import inf

from kuntur.daemon.clock import Now
from kuntur.negotiator.accounts import AccountRecord
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.effects import Effect, Save
from kuntur.negotiator.holds import Holds
from kuntur.negotiator.limits import Limits
from kuntur.negotiator.line import place_in_line
from kuntur.negotiator.market import Market
from kuntur.negotiator.matching import Pass
from kuntur.negotiator.oversized import too_large
from kuntur.negotiator.policy import Policy
from kuntur.negotiator.preemption import Preemption
from kuntur.negotiator.turnover import Turnover
from kuntur.wire.messages.matching import (
    ContinueSnapshot,
    ScheddDemand,
    ScheddGone,
    Slots,
    SnapshotEnded,
    SnapshotPaused,
    StartdGone,
    ToNegotiator,
)
from kuntur.wire.messages.pool import Overflow

REVIEW_SECONDS = 0.5
GATHERING_SECONDS = 3.0  # in which every startd has redialled a new collector
TIDY_SECONDS = 60.0
CLASSES_A_SUBMITTER = 8  # for which a review makes room
HOLD_BREAKERS = 16


class NegotiatorCore:
    def __init__(self, policy: Policy, records: list[AccountRecord], incarnation: str, now: Now) -> None:
        self.market = Market(policy, records, incarnation, now)
        self.holds = Holds(self.market)
        self.synced = False
        self._announced: int | None = None
        self._pass_wanted = False
        self._reviewed_at = -inf
        self._tidied_at = now.steady
        self._review_at = self._recheck_at = self._save_at = self._gathered_at = inf
        self._lost_limits: dict[str, tuple[float, list[Limits]]] = {}  # of startds that went, oldest first

    def take_effects(self) -> list[Effect]:
        effects = self.market.effects[:]
        self.market.effects.clear()
        return effects

    def next_deadline(self) -> float | None:
        if self._is_pass_due:
            return -inf
        offers = self.market.offers
        lost = next(iter(self._lost_limits.values()), (inf,))[0]
        due = min(self._review_at, self._recheck_at, self._save_at, self._gathered_at, lost)
        due = min(due, offers.next_check() or inf, offers.setbacks.next_end() or inf)
        return None if due == inf else due

    def on_message(self, message: ToNegotiator, now: Now) -> None:
        market = self.market
        match message:
            case Slots():
                self._on_slots(message, now)
            case ScheddDemand(schedd, demand):
                market.demands.apply(schedd, demand, now)
                for claim in demand.settled:
                    market.offers.on_settled(schedd, claim, now)
            case StartdGone(startd):
                self._lose_startd(startd, now)
            case ScheddGone(schedd):
                market.demands.forget(schedd, now)
            case SnapshotPaused():
                market.effects.append(ContinueSnapshot())
            case SnapshotEnded(age):
                self.synced = True
                market.complete_at = self._gathered_at = now.steady + max(0.0, GATHERING_SECONDS - age)
        self.on_change(now)

    def on_disconnect(self, now: Now) -> None:
        self.synced, self._announced = False, None
        for startd in list(self.market.slots.startds):
            self._lose_startd(startd, now)
        for schedd in list(self.market.demands.schedds):
            self.market.demands.forget(schedd, now)
        self.on_change(now)

    def on_policy(self, policy: Policy, now: Now) -> None:
        self.market.adopt(policy, now)
        for slot in list(self.holds.by_slot):
            self.holds.drop(slot, now)
        self.on_change(now)

    def on_change(self, now: Now) -> None:
        self._pass_wanted = True
        self._review_at = min(self._review_at, max(now.steady, self._reviewed_at + REVIEW_SECONDS))
        if self._save_at == inf and self.market.ledger.unsaved:
            self._save_at = now.steady + self.market.policy.save_interval

    def on_not_saved(self, save: Save, now: Now) -> None:
        ledger = self.market.ledger
        ledger.unsaved |= {ledger.submitter(record.name, now): None for record in save.records}
        self._save_at = min(self._save_at, now.steady + self.market.policy.save_interval)

    def on_time(self, now: Now) -> None:
        market = self.market
        self._expire(now)
        if self._recheck_at <= now.steady:
            self._recheck(now)
        market.ledger.resize(market.slots.weight)
        if self._is_pass_due:
            self._pass_wanted = Pass(market, self.holds, now).run()
        if self._review_at <= now.steady and not self._is_pass_due:
            self._review(now)
        if self.synced and self._announced != market.significant.version:
            self._announced = market.significant.version
            market.effects.append(market.significant.message())
        if self._recheck_at == inf and market.demands.waiting:
            self._recheck_at = now.steady + market.policy.interval
        if self._save_at <= now.steady:
            market.effects.append(self.save(now))
        if self._tidied_at + TIDY_SECONDS <= now.steady:
            self._tidy(now)

    def save(self, now: Now) -> Save:
        """The accounts that have changed since the last time."""
        ledger, policy = self.market.ledger, self.market.policy
        records = [submitter.account.snapshot(now, policy.half_life) for submitter in ledger.unsaved]
        ledger.unsaved = dict(ledger.users)
        self._save_at = now.steady + policy.save_interval if ledger.unsaved else inf
        return Save(records, [])

    @property
    def _is_pass_due(self) -> bool:
        return self._pass_wanted and self.synced and self.market.offers.allowance > 0

    def _lacks_room(self, jobs: JobClass, now: Now) -> bool:
        """After a whole pass, so does every class that wants a slot; not so while offers are held back."""
        market = self.market
        return market.is_ready(jobs, now) and not (self._pass_wanted and market.find_room(jobs, now))

    def _front(self, now: Now) -> list[JobClass]:
        """The classes for which room might be made, in the order of the line."""
        market = self.market
        for submitter in market.demands.waiting | market.ledger.users:
            market.ledger.refresh(submitter, now)
        front: list[JobClass] = []
        for submitter in sorted(market.demands.waiting, key=place_in_line):
            wanting = (jobs for jobs in submitter.classes if self._lacks_room(jobs, now))
            front += islice(filter(market.could_run, wanting), CLASSES_A_SUBMITTER)
        return front

    def _on_slots(self, message: Slots, now: Now) -> None:
        slots = self.market.slots
        if message.ads:
            self._release_lost_limits(message.startd)
        changed = slots.update(message.startd, message.ads, message.gone, now)
        for answer in message.answers:
            if slot := self.market.offers.on_answer(message.startd, answer, now):
                changed[slot] = None
        for slot in changed:
            slots.refresh(slot)

    def _lose_startd(self, name: str, now: Now) -> None:
        """Its jobs may well be running on, and using their licences."""
        market = self.market
        startd = market.slots.startds.get(name)
        if limits := [claim.limits for claim in startd.claims.values() if claim.limits] if startd else []:
            self._release_lost_limits(name)
            self._lost_limits[name] = now.steady + market.policy.limit_grace, limits
            for each in limits:
                market.ledger.add_limits(each, +1)
        market.offers.on_startd_gone(name)
        market.slots.forget(name, now)

    def _release_lost_limits(self, startd: str) -> None:
        for limits in self._lost_limits.pop(startd, (0.0, []))[1]:
            self.market.ledger.add_limits(limits, -1)

    def _expire(self, now: Now) -> None:
        market = self.market
        changed = market.offers.expire(now)
        for name, number in market.offers.setbacks.take_ended(now.steady):
            schedd = market.demands.schedds.get(name)
            if schedd and (jobs := schedd.classes.get(number)) and jobs.free:
                jobs.free.look_again()
                changed = True
        while self._lost_limits and (oldest := next(iter(self._lost_limits.items())))[1][0] <= now.steady:
            self._release_lost_limits(oldest[0])
            changed = True
        if self._gathered_at <= now.steady:
            self._gathered_at, changed = inf, True
        if changed:
            self.on_change(now)

    def _recheck(self, now: Now) -> None:
        """While jobs wait, time alone can change a match, a priority or a policy's answer."""
        self._recheck_at = inf
        slots = self.market.slots
        for slot in list(slots.volatile):
            slots.appraise(slot)
            slots.refresh(slot)
        for jobs in self.market.demands.all_classes():
            for finder in (jobs.free, jobs.whole):
                if finder and finder.volatile:
                    finder.look_again()
        self.on_change(now)

    def _review(self, now: Now) -> None:
        market = self.market
        self._review_at, self._reviewed_at = inf, now.steady
        if self.synced and now.steady >= market.complete_at:
            self._tell_overflow(now)
        if not self.synced or not market.demands.waiting or not market.ledger.users:
            return
        front = self._front(now)
        if self.holds.review(front[:HOLD_BREAKERS], now):
            self.on_change(now)
            return
        if Turnover(market, self.holds, now).run(front):
            self._review_at = now.steady + REVIEW_SECONDS
        policy = market.policy
        has_grounds = policy.preemption_requirements or market.slots.ranking or market.slots.lending
        if policy.preempts and has_grounds and now.steady >= market.complete_at:
            Preemption(market, self.holds, now).run(front)

    def _tell_overflow(self, now: Now) -> None:
        market = self.market
        for schedd in market.demands.schedds.values():
            if schedd.flocks:
                left = {
                    number: jobs.wanted
                    for number, jobs in schedd.classes.items()
                    if self._lacks_room(jobs, now)
                }
                if left != schedd.overflow:
                    schedd.overflow = left
                    market.effects.append(Overflow(schedd.name, left))
            else:
                found = {
                    number: finding
                    for number, jobs in schedd.classes.items()
                    if jobs.raised and (finding := too_large(market, jobs))
                }
                if found and found != schedd.too_large:
                    market.effects.append(Overflow(schedd.name, too_large=found))
                schedd.too_large = found

    def _tidy(self, now: Now) -> None:
        self._tidied_at = now.steady
        self.market.offers.setbacks.tidy(now.steady)
        self.market.ledger.drop_blank(list(self.market.ledger.submitters))
        in_use = {jobs.reads for jobs in self.market.demands.all_classes()}
        self.market.slots.free.keep_views(in_use)
        self.market.slots.whole.keep_views(in_use)
