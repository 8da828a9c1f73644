"""The arguments of the startd's operations."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from kuntur.wire.messages.base import Request

Text = Annotated[str, Meta(max_length=1000)]


class Slots(Request, frozen=True):
    constraint: str = ""
    attributes: tuple[str, ...] = ()  # all, if empty


class Vacate(Request, frozen=True):
    slot: Text = ""  # all, if empty
    how: Literal["graceful", "quick", "fast"] = "graceful"


class Checkpoint(Request, frozen=True):
    slot: Text = ""  # all, if empty
    dry_run: bool = False  # only list the running jobs


class Drain(Request, frozen=True):
    how: Literal["graceful", "quick", "fast"] = "graceful"
    reason: Text = ""
    resume: bool = False  # take jobs again once the machine is empty
    check: str = ""  # must be true for every slot


class CancelDrain(Request, frozen=True):
    request_id: Text = ""  # any, if empty
