"""Taking or refusing a match. Nothing that the negotiator says is relied on."""

from __future__ import annotations

from kuntur.classad import ClassAd, is_true
from kuntur.errors import KunturError
from kuntur.jobs.resources import Share, carve, restore, restore_borrowed, share_of, subtract
from kuntur.startd.ads import describe
from kuntur.startd.claims import open_claim
from kuntur.startd.layout import MAX_SLOTS
from kuntur.startd.policing import police
from kuntur.startd.slots import dynamic_slot
from kuntur.startd.state import Claim, Machine, Slot, Successor
from kuntur.wire.address import split_address
from kuntur.wire.messages.pool import Offer, OfferAnswer


def on_offer(machine: Machine, offer: Offer) -> None:
    refusal = ""
    if offer.claim not in machine.claims and offer.claim not in machine.successors:
        try:
            _accept(machine, offer)
        except KunturError as error:
            refusal = error.cause
            machine.log(f"refused {offer.slot} to {offer.submitter}: {refusal}")
    machine.answers.append(OfferAnswer(offer.claim, refusal))
    if slot := machine.slots.get(offer.slot):
        machine.touch(slot)
    machine.publish_at = machine.now.steady


def _accept(machine: Machine, offer: Offer) -> None:
    split_address(offer.address)
    slot = _offered_slot(machine, offer)
    victims = _victims(machine, offer, slot)
    job, ad = ClassAd(offer.job), describe(machine, slot)
    if slot.partitionable:
        for victim in victims:
            restore(ad, victim.slot.share)
        restore_borrowed(ad, [describe(machine, victim.slot) for victim in victims])
    share = carve(job, ad)
    if share is None:
        raise KunturError("the job does not fit in what the slot has free")
    if not slot.starts_anything:
        _check_start(machine, slot, ad, share, job)
    rank = ad.get_float("Rank", 0.0, job)
    if any(describe(machine, victim.slot).get_float("CurrentRank", 0.0) > rank for victim in victims):
        raise KunturError("RANK prefers the job that runs")
    if victims:
        _preempt(
            machine, Successor(offer, slot, share, rank, {victim.name for victim in victims}, []), victims
        )
    else:
        open_claim(machine, offer, slot, share, rank)


def _offered_slot(machine: Machine, offer: Offer) -> Slot:
    if reason := machine.why_closed():
        raise KunturError(reason)
    slot = machine.slots.get(offer.slot)
    if slot is None:
        raise KunturError("there is no such slot")
    slot = slot.parent or slot
    if slot.state == "Owner":
        raise KunturError("its owner is using it")
    if slot.claim and slot.claim.name not in offer.preempts:
        raise KunturError("the slot is claimed")
    if len(slot.children) >= MAX_SLOTS:
        raise KunturError(f"the slot is already divided in {MAX_SLOTS}")
    return slot


def _victims(machine: Machine, offer: Offer, slot: Slot) -> list[Claim]:
    victims = [machine.claims[name] for name in dict.fromkeys(offer.preempts) if name in machine.claims]
    for victim in victims:
        if slot not in (victim.slot, victim.slot.parent):
            raise KunturError(f"{victim.slot.name} is no part of the slot")
        if victim.successor:
            raise KunturError(f"{victim.slot.name} is already promised to {victim.successor.offer.submitter}")
    return victims


def _check_start(machine: Machine, slot: Slot, ad: ClassAd, share: Share, job: ClassAd) -> None:
    if not is_true(ad.evaluate("Start", job)):
        raise KunturError("START is not true for the job")
    # The job would otherwise be matched, turned away on activation, and matched again without end.
    claimed = describe(machine, dynamic_slot(machine, slot, share) if slot.partitionable else slot)
    claimed.update({"State": '"Claimed"', "Activity": '"Idle"'})
    for name in ("EnteredCurrentState", "EnteredCurrentActivity"):
        claimed.set(name, int(machine.now.wall))
    if not is_true(claimed.evaluate("Start", job)):
        raise KunturError("START would no longer be true for the job once it had claimed its slot")


def _preempt(machine: Machine, successor: Successor, victims: list[Claim]) -> None:
    slot = successor.slot
    if slot.partitionable:
        successor.held.append(_beyond(successor.share, victims, share_of(slot.ad)))
        subtract(slot.ad, successor.held[0])
        machine.touch(slot)
    machine.successors[successor.offer.claim] = successor
    for victim in victims:
        victim.successor = successor
        machine.touch(victim.slot)
    for victim in victims:
        police(machine, victim)


def _beyond(share: Share, victims: list[Claim], free: Share) -> Share:
    """The part of `share` that the victims will not supply."""
    units = {
        name: [unit for unit in taken if unit in free.units[name]] for name, taken in share.units.items()
    }
    amounts = {
        name: max(0, amount - sum(victim.slot.share.amounts[name] for victim in victims))
        for name, amount in share.amounts.items()
    }
    return Share(amounts | {name: len(taken) for name, taken in units.items()}, units)
