"""What the core asks of the world. A schedd is named by its key, and a starter by its claim."""

from __future__ import annotations

from dataclasses import dataclass

from kuntur.starter.messages import ToStarter
from kuntur.wire.messages.base import Message
from kuntur.wire.messages.pool import Advertise


@dataclass(frozen=True, slots=True)
class TellCollector:
    message: Advertise


@dataclass(frozen=True, slots=True)
class Dial:
    """Keep a link to this schedd up, and report each one to `on_schedd_up` and `on_schedd_down`."""

    schedd: str
    address: str
    fingerprint: str


@dataclass(frozen=True, slots=True)
class TellSchedd:
    schedd: str
    message: Message


@dataclass(frozen=True, slots=True)
class HangUp:
    """Nothing more is to be reported of this schedd's link, not even its end."""

    schedd: str


@dataclass(frozen=True, slots=True)
class SpawnStarter:
    claim: str
    cpus: int


@dataclass(frozen=True, slots=True)
class TellStarter:
    claim: str
    message: ToStarter


@dataclass(frozen=True, slots=True)
class CloseStarter:
    """Kill whatever it runs. Only `on_starter_exit` follows."""

    claim: str


@dataclass(frozen=True, slots=True)
class TakeReadings:
    """Answered by `on_readings`."""


@dataclass(frozen=True, slots=True)
class Log:
    text: str


@dataclass(frozen=True, slots=True)
class Exit:
    with_master: bool = False


Effect = (
    TellCollector
    | Dial
    | TellSchedd
    | HangUp
    | SpawnStarter
    | TellStarter
    | CloseStarter
    | TakeReadings
    | Log
    | Exit
)
