"""Matches on their way.

An offer counts against its slot, its submitter's load and its limits until the startd answers, since
from then on the slot ads show it. It counts against the demand until the schedd settles it.

Matching is far quicker than claiming. Unchecked, it would queue up so many offers that the last ones ran
out of patience and were made again, which lengthens the queue further. So few are under way at once.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from kuntur.classad import quote
from kuntur.daemon.clock import Now
from kuntur.jobs.resources import Share
from kuntur.negotiator.demand import JobClass
from kuntur.negotiator.effects import Effect, Log
from kuntur.negotiator.ledger import Ledger
from kuntur.negotiator.limits import Limits, limits_text
from kuntur.negotiator.setbacks import Setbacks
from kuntur.negotiator.slots import LIMITS_ATTRIBUTE, SHAPE_ATTRIBUTE, Claim, Slot, Slots
from kuntur.wire.messages.matching import Match
from kuntur.wire.messages.pool import OfferAnswer

PATIENCE_SECONDS = 5.0  # for the startd's answer; the schedd gets as much again
SILENT_SCHEDD_SECONDS = 30.0
MAX_UNDER_WAY = 1000


class Placement(NamedTuple):
    slot: Slot
    share: Share  # what is taken of the slot's free room
    weight: float
    limits: Limits
    victims: tuple[Claim, ...] = ()


@dataclass(slots=True, eq=False)
class Offer:
    claim: str
    jobs: JobClass
    placement: Placement
    made_at: float
    circling: bool
    answered: bool = False
    settled: bool = False
    overdue: bool = False


class Offers:
    def __init__(self, incarnation: str, ledger: Ledger, slots: Slots, effects: list[Effect]) -> None:
        self._incarnation = incarnation
        self._ledger = ledger
        self._slots = slots
        self._effects = effects
        self.setbacks = Setbacks()
        self.open: dict[str, Offer] = {}
        self.count = 0
        self._under_way: set[Offer] = set()  # open, and younger than PATIENCE_SECONDS
        self._evicting: set[Offer] = set()  # only until answered, since a victim may retire for hours
        self._by_startd: dict[str, dict[Offer, None]] = {}
        self._checks: deque[tuple[float, Offer]] = deque()

    @property
    def allowance(self) -> int:
        """How many may be made now. None until it is many, since each pass has a cost of its own."""
        left = MAX_UNDER_WAY - len(self._under_way)
        return left if 2 * left >= MAX_UNDER_WAY else 0

    @property
    def may_preempt(self) -> bool:
        return len(self._evicting) < MAX_UNDER_WAY

    def make(self, jobs: JobClass, placement: Placement, now: Now) -> None:
        self.count += 1
        claim, slot, schedd = f"{self._incarnation}#{self.count}", placement.slot, jobs.schedd
        unsettled = schedd.offered.get(jobs.number, 0)
        circling = not unsettled and self.setbacks.is_going_in_circles(jobs, now.steady)
        offer = self.open[claim] = Offer(claim, jobs, placement, now.steady, circling)
        (self._evicting if placement.victims else self._under_way).add(offer)
        self._by_startd.setdefault(slot.startd.name, {})[offer] = None
        self._checks.append((now.steady + PATIENCE_SECONDS, offer))
        schedd.offered[jobs.number] = unsettled + 1
        self._slots.take(slot, claim, placement.share)
        self._count(offer, +1)
        jobs.submitter.step = placement.weight
        accounting = {SHAPE_ATTRIBUTE: str(jobs.shape)}
        if placement.limits:
            accounting[LIMITS_ATTRIBUTE] = quote(limits_text(placement.limits))
        if group := jobs.submitter.group:
            accounting["RemoteGroup"] = quote(group.name)
        victims = [victim.name for victim in placement.victims]
        self._effects.append(
            Match(
                claim,
                slot.startd.name,
                slot.name,
                schedd.name,
                jobs.submitter.name,
                jobs.number,
                victims,
                accounting,
                jobs.next_job,
            )
        )

    def on_answer(self, startd: str, answer: OfferAnswer, now: Now) -> Slot | None:
        """The slot, which is yet to be refreshed."""
        offer = self.open.get(answer.claim)
        if offer is None or offer.placement.slot.startd.name != startd:
            return None
        self._answered(offer)
        if answer.refusal:
            self._settled(offer)
            self._set_back(offer, f"it refused: {answer.refusal[:500]}", now)
        return offer.placement.slot

    def on_settled(self, schedd: str, claim: str, now: Now) -> None:
        offer = self.open.get(claim)
        if offer and offer.jobs.schedd.name == schedd:
            self._settled(offer)
            offer.jobs.schedd.unreached_by.discard(offer.placement.slot.startd.name)
            if offer.circling:
                self._set_back(offer, "it was matched again and again, and the job did not stay there", now)

    def on_startd_gone(self, startd: str) -> None:
        for offer in list(self._by_startd.get(startd, ())):
            self._answered(offer)
            self._settled(offer)

    def next_check(self) -> float | None:
        while self._checks and self._checks[0][1].claim not in self.open:
            self._checks.popleft()
        return self._checks[0][0] if self._checks else None

    def expire(self, now: Now) -> bool:
        """Whether any offer was looked at."""
        looked = False
        while (due := self.next_check()) is not None and due <= now.steady:
            self._check(self._checks.popleft()[1], now)
            looked = True
        return looked

    def _check(self, offer: Offer, now: Now) -> None:
        slot, schedd = offer.placement.slot, offer.jobs.schedd
        self._under_way.discard(offer)
        if not offer.answered:
            if not slot.startd.silent:
                self._effects.append(
                    Log(f"the startd {slot.startd.name} does not answer, and gets no jobs until it does")
                )
            self._answered(offer)
            self._settled(offer)
            self._slots.silence(slot.startd)
            return
        retiring = any(victim in slot.claims and victim.successor for victim in offer.placement.victims)
        if retiring or not offer.overdue:
            offer.overdue = not retiring
            self._checks.append((now.steady + PATIENCE_SECONDS, offer))
            return
        self._settled(offer)
        self._set_back(offer, f"its claim did not reach the schedd {schedd.name}", now)
        schedd.unreached_by.add(slot.startd.name)
        if schedd.heard_at <= offer.made_at and schedd.silent_until <= now.steady:
            schedd.silent_until = now.steady + SILENT_SCHEDD_SECONDS
            self._effects.append(
                Log(f"the schedd {schedd.name} takes up no claims, and gets none for a while")
            )

    def _set_back(self, offer: Offer, reason: str, now: Now) -> None:
        jobs, slot = offer.jobs, offer.placement.slot
        if self.setbacks.add(jobs, slot.name, reason, now.steady) and jobs.idle:
            self._effects.append(Log(f"job {jobs.next_job} of {jobs.schedd.name} and {slot.name}: {reason}"))

    def _count(self, offer: Offer, sign: int) -> None:
        self._ledger.add_load(offer.jobs.submitter, sign * offer.placement.weight)
        self._ledger.add_limits(offer.placement.limits, sign)
        for victim in offer.placement.victims:
            self._slots.mark_evicting(victim, sign > 0)

    def _answered(self, offer: Offer) -> None:
        if not offer.answered:
            offer.answered = True
            self._evicting.discard(offer)
            del offer.placement.slot.offered[offer.claim]
            self._count(offer, -1)
            self._close_if_done(offer)

    def _settled(self, offer: Offer) -> None:
        if not offer.settled:
            offer.settled = True
            offered, number = offer.jobs.schedd.offered, offer.jobs.number
            if left := offered.pop(number) - 1:
                offered[number] = left
            self._close_if_done(offer)

    def _close_if_done(self, offer: Offer) -> None:
        if offer.answered and offer.settled:
            del self.open[offer.claim]
            self._under_way.discard(offer)
            startd = offer.placement.slot.startd.name
            del self._by_startd[startd][offer]
            if not self._by_startd[startd]:
                del self._by_startd[startd]
