"""Emptying a machine on an administrator's order: vacating, draining and shutting down."""

from __future__ import annotations

from kuntur.classad import Expr, is_true
from kuntur.errors import KunturError
from kuntur.startd.ads import describe
from kuntur.startd.checkpoints import ask_for_checkpoints
from kuntur.startd.claims import await_schedd, dismiss_successor
from kuntur.startd.policing import evict, police
from kuntur.startd.runs import limit_wait_at_shutdown
from kuntur.startd.state import Claim, Drain, Haste, Machine

FAST_SHUTDOWN_SECONDS = 2.0


def claims_on(machine: Machine, slot_name: str) -> list[Claim]:
    """The claims on a slot and its parts, or on all slots."""
    claims = list(machine.claims.values())
    if slot_name:
        slot = machine.slots.get(slot_name) or machine.slots.get(f"{slot_name}@{machine.name}")
        if slot is None:
            raise KunturError(f"{machine.name} has no slot {slot_name!r}", remedy="condor_status lists them.")
        claims = [claim for claim in claims if slot in (claim.slot, claim.slot.parent)]
    return claims


def vacate(machine: Machine, slot_name: str, haste: Haste) -> int:
    """End those claims, and return how many there were."""
    claims = claims_on(machine, slot_name)
    for claim in claims:
        claim.retiring = claim.retiring or "an administrator vacated the slot"
        machine.touch(claim.slot)
        _hurry(machine, claim, haste)
    return len(claims)


def drain(machine: Machine, haste: Haste, reason: str, resume: bool, check: Expr | None) -> str:
    if machine.drain:
        raise KunturError(
            f"{machine.name} is already draining, under request {machine.drain.request_id}",
            remedy="Cancel that first, with condor_drain -cancel.",
        )
    for slot in machine.slots.values() if check else ():
        if check and not is_true(check.evaluate(describe(machine, slot))):
            raise KunturError(f"the check {check.text} is not true for {slot.name}, so nothing is drained")
    machine.drains += 1
    request_id = f"{machine.incarnation[:8]}.{machine.drains}"
    machine.drain = Drain(request_id, haste, reason, resume)
    machine.log(f"{haste.value} drain {request_id}: {reason}")
    close_machine(machine, haste)
    return request_id


def cancel_drain(machine: Machine, request_id: str) -> None:
    if machine.drain is None:
        raise KunturError(f"{machine.name} is not draining")
    if request_id not in ("", machine.drain.request_id):
        raise KunturError(
            f"{machine.name} is draining under request {machine.drain.request_id}, not {request_id}"
        )
    machine.drain = None
    machine.log("the drain is over")
    announce_change(machine)


def shut_down(machine: Machine, haste: Haste) -> None:
    machine.stopping = haste
    close_machine(machine, haste)
    if haste is Haste.GRACEFUL:
        # An evicted job has had its signal. One that may still retire could be cut short by a fast shutdown.
        retiring = [claim for claim in machine.claims.values() if claim.run and not claim.run.evicted_because]
        ask_for_checkpoints(machine, retiring)
    for claim in machine.claims.values():
        limit_wait_at_shutdown(machine, claim)
        if haste is Haste.FAST:
            await_schedd(machine, claim, FAST_SHUTDOWN_SECONDS)


def close_machine(machine: Machine, haste: Haste) -> None:
    """The machine has just stopped taking jobs."""
    for successor in list(machine.successors.values()):
        dismiss_successor(machine, successor)
    for claim in list(machine.claims.values()):
        _hurry(machine, claim, haste)
    announce_change(machine)


def announce_change(machine: Machine) -> None:
    for slot in machine.slots.values():
        machine.restate(slot)
        machine.touch(slot, urgent=True)
    machine.wake_by(machine.now.steady)


def _hurry(machine: Machine, claim: Claim, haste: Haste) -> None:
    if haste in (Haste.QUICK, Haste.FAST):
        evict(machine, claim, machine.why_retiring(claim), kill=haste is Haste.FAST)
    else:
        police(machine, claim)
