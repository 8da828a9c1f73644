"""What all messages share. Any change to one needs a new protocol number, in kuntur.wire.address."""

from __future__ import annotations

import msgspec

AdText = dict[str, str]


class Message(msgspec.Struct, tag=True, frozen=True, omit_defaults=True):
    """Sent on a link, and told apart by its class name."""


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part of a message."""


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The arguments of an operation. As it stands, it serves for operations that take none."""
