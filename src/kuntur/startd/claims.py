"""A claim's beginning and end, and the room that it holds in between."""

from __future__ import annotations

from math import inf

from kuntur.jobs.resources import Share, restore, subtract
from kuntur.startd import borrowing
from kuntur.startd.ads import describe
from kuntur.startd.effects import CloseStarter, Dial, HangUp, SpawnStarter
from kuntur.startd.slots import dynamic_slot
from kuntur.startd.state import Claim, Machine, Schedd, Slot, Successor
from kuntur.wire.messages.claims import ClaimClosed, ClaimOpened
from kuntur.wire.messages.pool import Offer

LINGER_SECONDS = 10.0  # a link outlasts its last claim, since the next one often follows
# A schedd that comes back would wait out a whole lease for a run that is long gone, unless it is told.
SEARCH_SECONDS = 4 * 3600.0


def open_claim(machine: Machine, offer: Offer, slot: Slot, share: Share, rank: float) -> None:
    if slot.partitionable:
        parent, slot = slot, dynamic_slot(machine, slot, share)
        subtract(parent.ad, share)
        parent.children[slot.number] = machine.slots[slot.name] = slot
        machine.touch(parent, urgent=True)
    schedd = _schedd_for(machine, offer)
    claim = Claim(offer, slot, schedd, machine.now, rank, inf)
    slot.claim = machine.claims[claim.name] = schedd.claims[claim.name] = claim
    await_schedd(machine, claim, machine.policy.match_timeout)
    machine.restate(slot)
    machine.touch(slot, urgent=True)
    if schedd.connected:
        machine.tell_schedd(schedd, announcement(machine, claim))
    spawn_starter(machine, claim)  # while the schedd picks the job
    machine.log(f"{slot.short_name}: claimed by {offer.submitter} at {offer.schedd}")


def announcement(machine: Machine, claim: Claim) -> ClaimOpened:
    offer, ad = claim.offer, describe(machine, claim.slot).texts()
    run = claim.run.id if claim.run else None
    return ClaimOpened(offer.claim, offer.secret, offer.submitter, offer.class_id, ad, run)


def spawn_starter(machine: Machine, claim: Claim) -> None:
    claim.has_starter, claim.starter_revision = True, -1
    machine.effects.append(SpawnStarter(claim.name, claim.slot.ad.get_int("Cpus", 1)))


def await_schedd(machine: Machine, claim: Claim, seconds: float) -> None:
    """Close the claim unless the schedd moves it on in that time."""
    claim.give_up_at = min(claim.give_up_at, machine.now.steady + seconds)
    machine.wake_by(claim.give_up_at)


def close_claim(machine: Machine, claim: Claim, reason: str) -> None:
    """Whatever still runs is killed, with no report."""
    if claim.closed:
        return
    claim.closed = reason
    if claim.has_starter:
        machine.effects.append(CloseStarter(claim.name))
    if claim.live_run and claim.has_starter:
        machine.restate(claim.slot)
    else:
        forget_claim(machine, claim)


def forget_claim(machine: Machine, claim: Claim) -> None:
    """Nothing of a closed claim's job is left, so its room is free."""
    slot, schedd, successor = claim.slot, claim.schedd, claim.successor
    del machine.claims[claim.name], schedd.claims[claim.name]
    slot.claim, machine.last_claimed = None, machine.now.steady
    borrowing.recount(machine, claim)
    machine.log(f"{slot.short_name}: the claim is over: {claim.closed}")
    if not claim.released:
        machine.tell_schedd(schedd, ClaimClosed(claim.name, claim.closed))
    machine.restate(slot)
    machine.touch(slot, urgent=True)
    if parent := slot.parent:
        del parent.children[slot.number], machine.slots[slot.name]
        parent.job_starts += slot.job_starts
        machine.touch(parent, urgent=True)
        if successor:
            successor.held.append(slot.share)
        else:
            restore(parent.ad, slot.share)
    if successor:
        successor.victims.remove(claim.name)
        if not successor.victims:
            dismiss_successor(machine, successor)
            open_claim(machine, successor.offer, successor.slot, successor.share, successor.rank)
    schedd.missed_a_loss |= bool(claim.run) and not schedd.connected
    plan_hang_up(machine, schedd)
    machine.wake_by(machine.now.steady)  # a drain or a shutdown may be complete, or the owner back


def plan_hang_up(machine: Machine, schedd: Schedd) -> None:
    if not schedd.claims:
        wait = LINGER_SECONDS if schedd.connected else SEARCH_SECONDS if schedd.missed_a_loss else 0.0
        schedd.hang_up_at = machine.now.steady + wait
        machine.wake_by(schedd.hang_up_at)


def dismiss_successor(machine: Machine, successor: Successor) -> None:
    """Give back the room that was held for it. A victim whose job has not been told to leave stays."""
    del machine.successors[successor.offer.claim]
    for share in successor.held:
        restore(successor.slot.ad, share)
    machine.touch(successor.slot, urgent=True)
    for name in sorted(successor.victims):
        victim = machine.claims[name]
        victim.successor = None
        machine.restate(victim.slot)
        machine.touch(victim.slot, urgent=True)


def _schedd_for(machine: Machine, offer: Offer) -> Schedd:
    key = f"{offer.schedd} {offer.fingerprint} {offer.via}".strip()
    schedd = machine.schedds.get(key)
    if schedd is None:
        schedd = machine.schedds[key] = Schedd(key, offer.schedd, "", via=offer.via)
    elif schedd.address != offer.address:
        # It has moved, and must hear of its older claims on the new link too.
        machine.effects.append(HangUp(key))
        schedd.connected = False
    if schedd.address != offer.address:
        schedd.address = offer.address
        machine.effects.append(Dial(key, offer.address, offer.fingerprint))
    schedd.hang_up_at = inf
    return schedd
