"""CEDAR's commands by number: those that are served, each with its operation, and the names of others."""

from __future__ import annotations

from typing import NamedTuple

from kuntur.wire.operations import Level

SHARED_PORT, AUTHENTICATE, NOTHING, PING = 75, 60010, 60011, 60040


class Command(NamedTuple):
    name: str
    operation: str  # whose level of access it needs
    kind: str = ""  # the MyType of the ads concerned


OF_COLLECTOR = {
    5: Command("QUERY_STARTD_ADS", "ads", "Machine"),
    6: Command("QUERY_SCHEDD_ADS", "ads", "Scheduler"),
    7: Command("QUERY_MASTER_ADS", "ads", "DaemonMaster"),
    12: Command("QUERY_SUBMITTOR_ADS", "ads", "Submitter"),
    20: Command("QUERY_COLLECTOR_ADS", "ads", "Collector"),
    48: Command("QUERY_ANY_ADS", "ads"),
    50: Command("QUERY_NEGOTIATOR_ADS", "ads", "Negotiator"),
    53: Command("QUERY_MULTIPLE_ADS", "ads"),
    74: Command("QUERY_GENERIC_ADS", "ads"),
    58: Command("UPDATE_AD_GENERIC", "advertise", "Generic"),
    59: Command("INVALIDATE_ADS_GENERIC", "advertise", "Generic"),
    PING: Command("DC_SEC_QUERY", "ping"),
}
OF_SCHEDD = {
    421: Command("RESCHEDULE", "reschedule"),
    478: Command("ACT_ON_JOBS", "act"),
    488: Command("SPOOL_JOB_FILES_WITH_PERMS", "spool"),
    489: Command("TRANSFER_DATA_WITH_PERMS", "retrieve"),
    515: Command("QUERY_SCHEDD_HISTORY", "history"),
    516: Command("QUERY_JOB_ADS", "jobs"),
    519: Command("QUERY_JOB_ADS_WITH_AUTH", "jobs"),
    1112: Command("QMGMT_WRITE_CMD", "edit"),
    PING: Command("DC_SEC_QUERY", "ping"),
}
# What condor_ping asks about.
PROBES = {
    60020: Level.READ,
    60021: Level.WRITE,
    60022: Level.NEGOTIATOR,
    60023: Level.ADMINISTRATOR,
    60025: Level.CONFIG,
    60026: Level.DAEMON,
    60027: Level.ADVERTISE_STARTD,
    60028: Level.ADVERTISE_SCHEDD,
    60029: Level.ADVERTISE_MASTER,
}
_NOT_SERVED = {
    0: "UPDATE_STARTD_AD",
    1: "UPDATE_SCHEDD_AD",
    2: "UPDATE_MASTER_AD",
    1111: "QMGMT_READ_CMD",
}


def name_of(number: int) -> str:
    served = OF_COLLECTOR.get(number) or OF_SCHEDD.get(number)
    name = served.name if served else _NOT_SERVED.get(number)
    return f"{name} ({number})" if name else f"command {number}"
