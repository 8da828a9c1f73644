"""An administrator's changes to accounts."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Annotated, Literal

from msgspec import Meta

from kuntur.daemon.clock import Now
from kuntur.errors import KunturError
from kuntur.negotiator.accounts import LEAST_PRIORITY, AccountRecord
from kuntur.negotiator.effects import Save
from kuntur.negotiator.ledger import Ledger, Submitter
from kuntur.wire.messages.base import Request

MAX_VALUE = 1e18
# The record's field, what a user calls it, and its least value.
SETTINGS = {
    "priority": ("real_priority", "a real priority", LEAST_PRIORITY),
    "factor": ("factor", "a priority factor", 1.0),
    "floor": ("floor", "a floor", 0.0),
    "ceiling": ("ceiling", "a ceiling", -1.0),
    "usage": ("weighted_seconds", "a usage", 0.0),
    "begin": ("first_used", "a time", 0.0),
    "last": ("last_used", "a time", 0.0),
}


class SetPriority(Request, frozen=True):
    change: Literal[
        "priority", "factor", "floor", "ceiling", "usage", "begin", "last", "reset", "reset_all", "delete"
    ]
    submitter: Annotated[str, Meta(max_length=1024)] = ""
    value: float = 0.0


@dataclass(frozen=True, slots=True)
class Edit:
    """A change that is in force. If `save` cannot be made durable, it is taken back."""

    save: Save
    earlier: dict[Submitter, dict[str, object]]

    def take_back(self, ledger: Ledger) -> None:
        for submitter, values in self.earlier.items():
            _assign(submitter, values)
            ledger.unsaved[submitter] = None


def apply(ledger: Ledger, request: SetPriority, now: Now) -> Edit:
    values = _new_values(request, now)
    submitters = (
        list(ledger.submitters.values())
        if request.change == "reset_all"
        else [_subject(ledger, request, now)]
    )
    earlier = {}
    for submitter in submitters:
        ledger.refresh(submitter, now)
        earlier[submitter] = _assign(submitter, values)
    if request.change == "delete":
        ledger.unsaved.pop(submitters[0], None)
        return Edit(Save([], [request.submitter]), earlier)
    return Edit(Save([replace(submitter.account.record) for submitter in submitters], []), earlier)


def _subject(ledger: Ledger, request: SetPriority, now: Now) -> Submitter:
    name = request.submitter
    if name.lower() in ledger.policy.groups:
        raise KunturError(
            f"{name} is a group, and only submitters have accounts",
            remedy=f"Name a member, as in {name}.user@domain, or set GROUP_PRIO_FACTOR_{name}.",
        )
    if "@" not in name.strip("@") or not name.isprintable():
        raise KunturError(
            f"{name!r} is not a submitter's full name",
            remedy="Write it as user@domain. See the names with: condor_userprio -allusers",
        )
    if request.change in ("reset", "delete") and name not in ledger.submitters:
        raise KunturError(
            f"there is no account named {name}", remedy="See the names with: condor_userprio -allusers"
        )
    return ledger.submitter(name, now)


def _new_values(request: SetPriority, now: Now) -> dict[str, object]:
    if request.change == "delete":
        blank = AccountRecord(request.submitter, as_of=now.wall)
        return {field.name: getattr(blank, field.name) for field in fields(blank)}
    if request.change in ("reset", "reset_all"):
        return {"slot_seconds": 0.0, "weighted_seconds": 0.0, "first_used": now.wall}
    name, what, least = SETTINGS[request.change]
    if not least <= request.value <= MAX_VALUE:
        raise KunturError(
            f"{request.value:g} cannot be {what}", remedy=f"Give a number from {least:g} to {MAX_VALUE:g}."
        )
    return {name: None if request.value < 0 else request.value}


def _assign(submitter: Submitter, values: dict[str, object]) -> dict[str, object]:
    record = submitter.account.record
    earlier = {name: getattr(record, name) for name in values}
    for name, value in values.items():
        setattr(record, name, value)
    return earlier
