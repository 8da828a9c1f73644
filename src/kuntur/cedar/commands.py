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
    78: Command("QUERY_ACCOUNTING_ADS", "ads", "Accounting"),
    43: Command("QUERY_LICENSE_ADS", "ads", "License"),
    46: Command("QUERY_STORAGE_ADS", "ads", "Storage"),
    71: Command("QUERY_GRID_ADS", "ads", "Grid"),
    42: Command("UPDATE_LICENSE_AD", "advertise", "License"),
    44: Command("INVALIDATE_LICENSE_ADS", "advertise", "License"),
    45: Command("UPDATE_STORAGE_AD", "advertise", "Storage"),
    47: Command("INVALIDATE_STORAGE_ADS", "advertise", "Storage"),
    70: Command("UPDATE_GRID_AD", "advertise", "Grid"),
    72: Command("INVALIDATE_GRID_ADS", "advertise", "Grid"),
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
    NOTHING: Level.READ,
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
# Those that HTCondor's tools, and its daemons at first contact, send to a collector or a schedd.
_OTHERS = """
0 UPDATE_STARTD_AD  1 UPDATE_SCHEDD_AD  2 UPDATE_MASTER_AD  10 QUERY_STARTD_PVT_ADS  11 UPDATE_SUBMITTOR_AD
13 INVALIDATE_STARTD_ADS  14 INVALIDATE_SCHEDD_ADS  15 INVALIDATE_MASTER_ADS  18 INVALIDATE_SUBMITTOR_ADS
19 UPDATE_COLLECTOR_AD  21 INVALIDATE_COLLECTOR_ADS  49 UPDATE_NEGOTIATOR_AD  51 INVALIDATE_NEGOTIATOR_ADS
54 QUERY_MULTIPLE_PVT_ADS  55 UPDATE_HAD_AD  56 QUERY_HAD_ADS  60 UPDATE_STARTD_AD_WITH_ACK  67 CCB_REGISTER
68 CCB_REQUEST  73 MERGE_STARTD_AD  77 UPDATE_ACCOUNTING_AD  80 UPDATE_OWN_SUBMITTOR_AD
81 IMPERSONATION_TOKEN_REQUEST  416 NEGOTIATE  429 GET_HISTORY  457 CONFIG_VAL  464 ATTEMPT_ACCESS
465 VACATE_CLAIM  479 STORE_CRED  480 SPOOL_JOB_FILES  486 TRANSFER_DATA  487 UPDATE_GSI_CRED
497 STORE_POOL_CRED  499 DELEGATE_GSI_CRED_SCHEDD  507 TRANSFER_QUEUE_REQUEST  509 GET_JOB_CONNECT_INFO
511 CLEAR_DIRTY_JOB_ATTRS  521 REASSIGN_SLOT  523 COLLECTOR_TOKEN_REQUEST  526 EXPORT_JOBS
527 IMPORT_EXPORTED_JOB_RESULTS  528 UNEXPORT_JOBS  531 DIRECT_ATTACH  540 QUERY_USERREC_ADS
541 ENABLE_USERREC  542 DISABLE_USERREC  543 EDIT_USERREC  544 RESET_USERREC  549 DELETE_USERREC
550 GET_CONTACT_INFO  1111 QMGMT_READ_CMD  60000 DC_RAISESIGNAL  60002 DC_CONFIG_PERSIST
60003 DC_CONFIG_RUNTIME  60004 DC_RECONFIG  60005 DC_OFF_GRACEFUL  60006 DC_OFF_FAST  60007 DC_CONFIG_VAL
60011 DC_NOP  60012 DC_RECONFIG_FULL  60013 DC_FETCH_LOG  60014 DC_INVALIDATE_KEY  60015 DC_OFF_PEACEFUL
60016 DC_SET_PEACEFUL_SHUTDOWN  60044 DC_QUERY_READY  60045 DC_QUERY_INSTANCE  60046 DC_GET_SESSION_TOKEN
60047 DC_START_TOKEN_REQUEST  60048 DC_FINISH_TOKEN_REQUEST  60049 DC_LIST_TOKEN_REQUEST
60050 DC_APPROVE_TOKEN_REQUEST  60051 DC_AUTO_APPROVE_TOKEN_REQUEST  60052 DC_EXCHANGE_SCITOKEN
81030 CREDD_CHECK_CREDS
"""
_WORDS = _OTHERS.split()
_NOT_SERVED = dict(zip(map(int, _WORDS[::2]), _WORDS[1::2], strict=True))


def name_of(number: int) -> str:
    served = OF_COLLECTOR.get(number) or OF_SCHEDD.get(number)
    name = served.name if served else _NOT_SERVED.get(number)
    return f"{name} ({number})" if name else f"command {number}"
