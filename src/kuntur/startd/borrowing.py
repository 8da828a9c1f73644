"""What jobs use beyond their slots' memory and disk, and how much of each the machine has left."""

from __future__ import annotations

from math import ceil, isfinite

from kuntur.classad import ClassAd
from kuntur.jobs.resources import BORROWABLE
from kuntur.startd.state import Claim, Machine, Slot


def used(claim: Claim, resource: str) -> int:
    run = claim.live_run
    return run.footprint.get(resource, 0) if run else 0


def borrowed(claim: Claim, resource: str) -> int:
    return max(0, used(claim, resource) - claim.slot.share.amounts[resource])


def booked(claim: Claim, resource: str) -> int:
    """What its job asked for, or what it uses if that is more."""
    amount = claim.slot.share.amounts[resource]
    if claim.slot.parent is None and (run := claim.live_run):
        # A static slot may be much larger than its job, and the rest can be lent until the job grows.
        request = run.job.get_float(f"Request{resource}", amount, claim.slot.ad)
        amount = min(amount, max(0, ceil(request))) if isfinite(request) else amount
    return max(amount, used(claim, resource))


def unbooked(machine: Machine, resource: str) -> int:
    """Negative when more is borrowed than was free."""
    left = machine.layout.inventory.total.amounts[resource]
    left -= sum(booked(claim, resource) for claim in machine.claims.values())
    for successor in machine.successors.values():
        # What is kept for it includes what its victims have borrowed.
        kept = sum(share.amounts[resource] for share in successor.held)
        left -= max(0, kept - sum(borrowed(machine.claims[name], resource) for name in successor.victims))
    return left


def describe_borrowing(machine: Machine, ad: ClassAd, slot: Slot) -> None:
    """A claimed slot keeps its size, since policies compare its job's usage with that."""
    for resource in BORROWABLE:
        if slot.claim and (amount := borrowed(slot.claim, resource)):
            ad.set(f"Borrowed{resource}", amount)
        elif slot.partitionable and (out := sum(borrowed(claim, resource) for claim in machine.borrowers)):
            free = max(0, min(ad.get_int(resource, 0), unbooked(machine, resource)))
            ad.set(resource, free)
            ad.set(f"Lent{resource}", min(out, slot.ad.get_int(resource, 0) - free))


def recount(machine: Machine, claim: Claim) -> None:
    """Its job's footprint has changed, or its job has gone."""
    was_borrowing = claim in machine.borrowers
    if claim.slot.claim is claim and any(borrowed(claim, resource) for resource in BORROWABLE):
        machine.borrowers[claim] = None
    else:
        machine.borrowers.pop(claim, None)
    if was_borrowing or claim in machine.borrowers:
        machine.touch(claim.slot)
        for plan in machine.layout.slots:
            if plan.partitionable:
                machine.touch(machine.slots[f"slot{plan.number}@{machine.name}"])
