"""The pool's slots and claims, as their startds report them, less what is offered or held."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import isfinite
from typing import TypeVar

from kuntur.classad import AdText, ClassAd, is_true, references
from kuntur.daemon.clock import Now
from kuntur.jobs.resources import BORROWABLE, STANDARD, Share, resource_names, set_free_units, subtract
from kuntur.negotiator.index import Room, SlotIndex
from kuntur.negotiator.ledger import Ledger, Submitter
from kuntur.negotiator.limits import Limits, parse_limits
from kuntur.negotiator.policy import Policy
from kuntur.negotiator.reads import SignificantNames

# Written into a claimed slot's ad, so that a new negotiator finds them there.
LIMITS_ATTRIBUTE, SHAPE_ATTRIBUTE = "MatchedConcurrencyLimits", "MatchedRequests"
MAX_WEIGHT = 1e9

MemberT = TypeVar("MemberT")


@dataclass(slots=True, eq=False)
class Startd:
    name: str
    slots: dict[str, Slot] = field(default_factory=dict)
    claims: dict[str, Claim] = field(default_factory=dict)  # by the name of the claimed slot
    silent: bool = False


@dataclass(slots=True, eq=False)
class Slot:
    """A static or a partitionable slot."""

    name: str
    startd: Startd
    ad: ClassAd
    partitionable: bool = False
    allowed: bool = False  # by NEGOTIATOR_SLOT_CONSTRAINT
    weight: float = 0.0  # of all of it
    claims: dict[Claim, None] = field(default_factory=dict)
    offered: dict[str, Share] = field(default_factory=dict)  # by claim, until the startd answers
    held: bool = False
    gone: bool = False  # holds and offers may still refer to it, and another may have its name
    room: Room | None = None


@dataclass(slots=True, eq=False)
class Claim:
    name: str
    slot: Slot
    ad: ClassAd
    submitter: Submitter
    weight: float
    limits: Limits
    ending: bool
    successor: Submitter | None  # who is preempting it
    successor_limits: Limits
    evicting: bool = False  # an offer to preempt it is not yet answered


def weigh(slot: ClassAd, share: Share | None = None) -> float:
    """The SlotWeight of a slot, or of a share of it."""
    if slot.text("SlotWeight") in ("Cpus", None):
        return min(max(share.amounts["Cpus"] if share else slot.get_int("Cpus", 1), 0), MAX_WEIGHT)
    if share:
        slot = ClassAd({name: str(amount) for name, amount in share.amounts.items()}, slot)
    weight = slot.get_float("SlotWeight", 1.0)
    return min(weight, MAX_WEIGHT) if isfinite(weight) and weight >= 0 else 1.0


def emptied(slot: Slot) -> ClassAd:
    """A slot's ad as it would be with nothing carved from it."""
    if not slot.partitionable:
        return slot.ad
    ad = slot.ad.copy()
    for name in resource_names(ad):
        ad.set(name, ad.get_int(f"TotalSlot{name}", ad.get_int(name, 0)))
        if f"Free{name}" in ad:
            set_free_units(ad, name, [unit for unit in ad.get_str(f"Assigned{name}", "").split(",") if unit])
    return ad


class Slots:
    def __init__(self, policy: Policy, ledger: Ledger, significant: SignificantNames) -> None:
        self._policy = policy
        self._ledger = ledger
        self._significant = significant
        self.startds: dict[str, Startd] = {}
        self.free = SlotIndex(policy, significant)
        self.whole = SlotIndex(policy, significant)  # every slot at its full size, busy or not
        self.weight = 0.0
        self.ranking: dict[Slot, None] = {}  # those whose Rank prefers some jobs to others
        self.lending: dict[Slot, None] = {}  # those with room that jobs have borrowed
        self.volatile: dict[Slot, None] = {}  # those for which the slot constraint may change with time
        self.changed_holds: dict[Slot, None] = {}

    def adopt(self, policy: Policy) -> None:
        self._policy = policy
        self.free.adopt(policy)
        self.whole.adopt(policy)
        for startd in self.startds.values():
            for slot in startd.slots.values():
                self.appraise(slot)
                self.refresh(slot)

    def update(self, name: str, ads: list[AdText], gone: list[str], now: Now) -> dict[Slot, None]:
        """Take in a startd's news. The slots that come back are yet to be refreshed."""
        startd = self.startds.get(name) or self.startds.setdefault(name, Startd(name))
        changed: dict[Slot, None] = dict.fromkeys(startd.slots.values()) if startd.silent else {}
        startd.silent = False
        for slot_name in gone:
            self._drop_claim(startd, slot_name, now)
            if slot := startd.slots.pop(slot_name, None):
                self._drop_slot(slot)
        parsed = [ClassAd(texts) for texts in ads]
        for ad in sorted(parsed, key=lambda ad: "ParentSlot" in ad):
            slot_name = ad.get_str("Name", "")
            ad.set("StartdName", name)
            if "ParentSlot" in ad:
                slot = startd.slots.get(ad.get_str("ParentSlot", ""))
            else:
                slot = startd.slots.get(slot_name) or startd.slots.setdefault(
                    slot_name, Slot(slot_name, startd, ad)
                )
                slot.ad = ad
                self.appraise(slot)
                changed[slot] = None
            self._replace_claim(startd, slot_name, slot, ad, now)
        return changed

    def forget(self, name: str, now: Now) -> None:
        if startd := self.startds.pop(name, None):
            for slot_name in list(startd.claims):
                self._drop_claim(startd, slot_name, now)
            for slot in startd.slots.values():
                self._drop_slot(slot)

    def silence(self, startd: Startd) -> None:
        if not startd.silent:
            startd.silent = True
            for slot in startd.slots.values():
                self.refresh(slot)

    def appraise(self, slot: Slot) -> None:
        ad, constraint = slot.ad, self._policy.slot_constraint
        slot.partitionable = ad.get_bool("PartitionableSlot", False)
        slot.allowed = constraint is None or is_true(constraint.evaluate(ad))
        whole = emptied(slot)
        weight = weigh(whole) if slot.allowed else 0.0
        self.weight += weight - slot.weight
        slot.weight = weight
        self._significant.note_slot(ad)
        old, new = self.whole.rooms.get(slot.name), Room.of(slot, whole) if slot.allowed else None
        self.whole.put(slot.name, new, _has_grown(old, new) or _has_grown(new, old))
        _include(self.ranking, slot, (rank := ad.lookup("Rank")) is not None and rank.literal is None)
        _include(self.lending, slot, any(ad.get_int(f"Lent{name}", 0) > 0 for name in BORROWABLE))
        if constraint:
            _include(self.volatile, slot, references(ClassAd({"_": constraint.text}, ad), "_").volatile)

    def refresh(self, slot: Slot) -> None:
        """Work out the slot's free room again."""
        if slot.gone:
            return
        room = None
        if (
            slot.allowed
            and not slot.startd.silent
            and (slot.partitionable or not (slot.claims or slot.offered))
        ):
            ad = slot.ad.copy() if slot.offered else slot.ad
            for share in slot.offered.values():
                subtract(ad, share)
            room = Room.of(slot, ad)
        slot.room = room if room and room.entry[0] > 0 and room.entry[1] > 0 else None
        if slot.held:
            self.changed_holds[slot] = None
        listed = None if slot.held else slot.room
        self.free.put(slot.name, listed, _has_grown(self.free.rooms.get(slot.name), listed))

    def take(self, slot: Slot, claim: str, share: Share) -> None:
        slot.offered[claim] = share
        if slot.room and slot.partitionable and slot.room.entry[0] > share.amounts["Cpus"]:
            ad = slot.room.ad.copy()
            subtract(ad, share)
            slot.room = Room.of(slot, ad)
        else:
            slot.room = None
        self.free.put(slot.name, None if slot.held else slot.room, grown=False)

    def mark_ending(self, claim: Claim) -> None:
        claim.ending = True
        claim.submitter.open_claims.pop(claim, None)

    def mark_evicting(self, claim: Claim, evicting: bool) -> None:
        if claim in claim.slot.claims and claim.successor is None and claim.evicting != evicting:
            claim.evicting = evicting
            self._ledger.add_load(claim.submitter, -claim.weight if evicting else claim.weight)

    def _drop_slot(self, slot: Slot) -> None:
        self.weight -= slot.weight
        slot.allowed, slot.weight = False, 0.0
        self.whole.put(slot.name, None)
        self.ranking.pop(slot, None)
        self.lending.pop(slot, None)
        self.volatile.pop(slot, None)
        self.refresh(slot)
        slot.gone = True

    def _replace_claim(
        self, startd: Startd, slot_name: str, slot: Slot | None, ad: ClassAd, now: Now
    ) -> None:
        old = startd.claims.get(slot_name)
        evicting = old is not None and old.evicting
        self._drop_claim(startd, slot_name, now)
        name = ad.get_str("ClaimName", "")
        if slot is None or not name:
            return
        successor = ad.get_str("PreemptingUser", "")
        claim = Claim(
            name=name,
            slot=slot,
            ad=ad,
            submitter=self._ledger.submitter(ad.get_str("RemoteUser", ""), now),
            weight=weigh(ad),
            limits=parse_limits(ad.get_str(LIMITS_ATTRIBUTE, "") or ad.get_str("ConcurrencyLimits", "")),
            ending=ad.get_bool("ClaimEnding", False) or bool(successor),
            successor=self._ledger.submitter(successor, now) if successor else None,
            successor_limits=parse_limits(ad.get_str("PreemptingConcurrencyLimits", "")),
        )
        if old and old.name == name:
            # Offers refer to their victims, so a claim stays the same object.
            old.ad, old.weight, old.ending = ad, claim.weight, old.ending or claim.ending
            old.successor, old.successor_limits = claim.successor, claim.successor_limits
            claim = old
        startd.claims[slot_name] = claim
        slot.claims[claim] = None
        self._count(claim, +1, now)
        self.mark_evicting(claim, evicting and claim is old)

    def _drop_claim(self, startd: Startd, slot_name: str, now: Now) -> None:
        if claim := startd.claims.pop(slot_name, None):
            self.mark_evicting(claim, False)
            self._count(claim, -1, now)
            claim.slot.claims.pop(claim, None)

    def _count(self, claim: Claim, sign: int, now: Now) -> None:
        self._ledger.add_use(claim.submitter, sign, claim.weight, now)
        self._ledger.add_load(claim.successor or claim.submitter, sign * claim.weight)
        self._ledger.add_limits(claim.limits + claim.successor_limits, sign)
        _include(claim.submitter.open_claims, claim, sign > 0 and not claim.ending)
        if claim.successor:
            _include(claim.successor.victims, claim, sign > 0)


def _include(members: dict[MemberT, None], member: MemberT, included: bool) -> None:
    if included:
        members[member] = None
    else:
        members.pop(member, None)


def _has_grown(old: Room | None, new: Room | None) -> bool:
    if old is None or new is None or new.entry[0] > old.entry[0] or new.entry[1] > old.entry[1]:
        return True
    others = [
        name for resource in resource_names(new.ad)[len(STANDARD) :] for name in (resource, f"Free{resource}")
    ]
    return new.disk > old.disk or any(old.ad.text(name) != new.ad.text(name) for name in others)
