"""Who may do what: the level that each operation needs, and who has each level."""

from __future__ import annotations

import os
from enum import Enum
from typing import TYPE_CHECKING

from kuntur.errors import KunturError
from kuntur.wire.messages.base import Record

if TYPE_CHECKING:
    from kuntur.config import Config


class Level(Enum):
    READ = "READ"
    WRITE = "WRITE"
    ADMINISTRATOR = "ADMINISTRATOR"
    DAEMON = "DAEMON"
    NEGOTIATOR = "NEGOTIATOR"
    ADVERTISE_MASTER = "ADVERTISE_MASTER"
    ADVERTISE_SCHEDD = "ADVERTISE_SCHEDD"
    ADVERTISE_STARTD = "ADVERTISE_STARTD"
    SECRET = "SECRET"  # open to all, since the handler checks a claim's secret or a run's ticket


OPERATIONS: dict[str, Level] = {
    # Every daemon
    "ping": Level.READ,
    "config": Level.READ,
    "set_config": Level.READ,  # the handler asks for the level whose SETTABLE_ATTRS list has the knob
    "reconfig": Level.ADMINISTRATOR,
    # Master
    "turn_on": Level.ADMINISTRATOR,
    "turn_off": Level.ADMINISTRATOR,
    "restart": Level.ADMINISTRATOR,
    "fetch_log": Level.ADMINISTRATOR,
    "daemons": Level.READ,
    "shut_down": Level.ADMINISTRATOR,
    # Collector
    "ads": Level.READ,
    "advertise": Level.DAEMON,
    "relay": Level.READ,  # the target checks the relayed operation
    "link/master": Level.ADVERTISE_MASTER,
    "link/schedd": Level.ADVERTISE_SCHEDD,
    "link/startd": Level.ADVERTISE_STARTD,
    "link/negotiator": Level.NEGOTIATOR,
    # Negotiator
    "explain": Level.READ,
    "priorities": Level.READ,
    "set_priority": Level.ADMINISTRATOR,
    # Schedd
    "reschedule": Level.WRITE,
    "back_up": Level.ADMINISTRATOR,  # the negotiator's too
    "jobs": Level.READ,
    "history": Level.READ,
    "summary": Level.READ,
    "new_cluster": Level.WRITE,
    "submit": Level.WRITE,
    "act": Level.WRITE,
    "edit": Level.WRITE,
    "tail": Level.WRITE,
    "spool": Level.WRITE,
    "retrieve": Level.WRITE,
    "link/claims": Level.SECRET,
    "sandbox": Level.SECRET,
    # Startd
    "slots": Level.READ,
    "vacate": Level.ADMINISTRATOR,
    "checkpoint": Level.ADMINISTRATOR,
    "drain": Level.ADMINISTRATOR,
    "cancel_drain": Level.ADMINISTRATOR,
}


class Caller(Record, frozen=True):
    user: str  # a login name
    domain: str
    host: str
    uid: int | None = None  # where the kernel vouches for the caller

    def __str__(self) -> str:
        return f"{self.user}@{self.domain}"


class Denied(KunturError):
    pass


class Access:
    """Anyone on this host may read. All else is for the user who runs the pool, and for root."""

    def __init__(self, config: Config) -> None:
        self._owners = {0, os.getuid()}

    def allows(self, caller: Caller, level: Level) -> bool:
        return level in (Level.READ, Level.SECRET) or caller.uid in self._owners

    def check(self, caller: Caller, operation: str) -> None:
        level = OPERATIONS[operation]
        if not self.allows(caller, level):
            raise Denied(
                f"you were taken for {caller}, and {operation} needs {level.value} access",
                remedy="Only the user who started this pool can change it. Start your own with: kuntur up",
            )
