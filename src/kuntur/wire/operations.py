"""The level of access that each operation needs."""

from __future__ import annotations

from enum import Enum


class Level(Enum):
    READ = "READ"
    WRITE = "WRITE"
    ADMINISTRATOR = "ADMINISTRATOR"
    CONFIG = "CONFIG"
    DAEMON = "DAEMON"
    NEGOTIATOR = "NEGOTIATOR"
    ADVERTISE_MASTER = "ADVERTISE_MASTER"
    ADVERTISE_SCHEDD = "ADVERTISE_SCHEDD"
    ADVERTISE_STARTD = "ADVERTISE_STARTD"
    SECRET = "SECRET"  # open to all, since the handler checks a claim's secret, a ticket or an invitation


OPERATIONS: dict[str, Level] = {
    # Every daemon
    "ping": Level.READ,
    "authorize": Level.READ,
    "token": Level.READ,  # never for more than the caller has
    "config": Level.READ,
    "metrics": Level.READ,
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
    "link/flock": Level.ADVERTISE_SCHEDD,  # FLOCK_FROM, if it is set, says who has it here
    "link/startd": Level.ADVERTISE_STARTD,
    "link/negotiator": Level.NEGOTIATOR,
    "invite": Level.ADMINISTRATOR,
    "tokens": Level.ADMINISTRATOR,
    "revoke": Level.ADMINISTRATOR,
    "revocations": Level.ADVERTISE_SCHEDD,
    "vouch": Level.ADVERTISE_MASTER,
    "authority": Level.SECRET,  # its answer is public
    "join": Level.SECRET,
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
    "counts": Level.READ,
    "activity": Level.READ,
    "batches": Level.READ,
    "job_page": Level.READ,
    "new_cluster": Level.WRITE,
    "new_clusters": Level.WRITE,
    "submit": Level.WRITE,
    "submit_each": Level.WRITE,
    "act": Level.WRITE,
    "edit": Level.WRITE,
    "tail": Level.WRITE,
    "spool": Level.WRITE,
    "retrieve": Level.WRITE,
    "elsewhere": Level.READ,
    "visa": Level.WRITE,
    "route": Level.ADMINISTRATOR,
    "link/claims": Level.SECRET,
    "sandbox": Level.SECRET,
    # Job router
    "routes": Level.READ,
    # Startd
    "slots": Level.READ,
    "vacate": Level.ADMINISTRATOR,
    "checkpoint": Level.ADMINISTRATOR,
    "drain": Level.ADMINISTRATOR,
    "cancel_drain": Level.ADMINISTRATOR,
}

# They change nothing, so they stop when their caller leaves.
QUERIES = frozenset({"ads", "history", "jobs", "slots", "summary"})
# These change a core in place, so an exception may leave half a change. A submission is built apart, and
# enters the core from a commit's callback.
CHANGING_A_CORE = frozenset(
    {"reconfig", "turn_on", "turn_off", "restart", "shut_down", "advertise", "set_priority", "reschedule"}
    | {"act", "edit", "route", "vacate", "checkpoint", "drain", "cancel_drain"}
)
# The schedd does these with the rights of a local account.
SUBMISSIONS = frozenset({"new_cluster", "new_clusters", "submit", "submit_each"})
ON_JOBS = SUBMISSIONS | {"act", "edit", "retrieve", "spool", "tail"}
