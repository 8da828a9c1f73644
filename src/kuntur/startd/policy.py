"""The owner's policy as the configuration states it. All of it is checked before any of it takes effect."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kuntur.classad import AdText, parse, quote
from kuntur.config import Config

# Knob -> slot attribute. Each may be given for one slot or type, as SLOT2_START or SLOT_TYPE_1_START.
EXPRESSIONS = {
    "START": "Start",
    "RANK": "Rank",
    "IS_OWNER": "IS_OWNER",
    "WANT_SUSPEND": "WANT_SUSPEND",
    "SUSPEND": "SUSPEND",
    "CONTINUE": "CONTINUE",
    "PREEMPT": "PREEMPT",
    "WANT_VACATE": "WANT_VACATE",
    "KILL": "KILL",
    "WANT_HOLD": "WANT_HOLD",
    "WANT_HOLD_REASON": "WANT_HOLD_REASON",
    "WANT_HOLD_SUBCODE": "WANT_HOLD_SUBCODE",
    "MAXJOBRETIREMENTTIME": "MaxJobRetirementTime",
    "MACHINEMAXVACATETIME": "MachineMaxVacateTime",
    "SLOT_WEIGHT": "SlotWeight",
    "MODIFY_REQUEST_EXPR_REQUESTCPUS": "ModifyRequestCpus",
    "MODIFY_REQUEST_EXPR_REQUESTMEMORY": "ModifyRequestMemory",
    "MODIFY_REQUEST_EXPR_REQUESTDISK": "ModifyRequestDisk",
}
JOB_ATTRIBUTES = (
    "GlobalJobId",
    "JobUniverse",
    "NiceUser",
    "ExecutableSize",
    "ImageSize",
    "ResidentSetSize",
    "MemoryUsage",
    "DiskUsage",
    "CpusUsage",
    "GPUsUsage",
    "GPUsMemoryUsage",
)
ATTRIBUTE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,255}")

_PER_SLOT = re.compile(r"(slot\d+|slot_type_\d+)_(.+)")


@dataclass(frozen=True, slots=True)
class Policy:
    attributes: AdText  # STARTD_ATTRS
    expressions: AdText
    overrides: dict[str, AdText]  # by "slot2" or "slot_type_1"
    job_attributes: tuple[str, ...]
    latches: tuple[str, ...]
    claim_worklife: float
    noclaim_shutdown: float
    match_timeout: float
    killing_timeout: float
    cleanup_grace: float
    polling_interval: float
    update_interval: float
    blame_limit: int
    blame_window: float
    blame_rest: float
    uid_domain: str
    trusts_uid_domain: bool
    slot_users: dict[str, str]  # by "slot2" or "slot1_3"
    own_user: str
    hides_home: bool
    hides_home_from_guests: bool  # a FILESYSTEM_DOMAIN is no invitation to another pool
    warnings: tuple[str, ...]


def read_policy(config: Config) -> Policy:
    latches = _names(config, "STARTD_LATCH_EXPRS")
    listed = _names(config, "STARTD_ATTRS") + _names(config, "STARTD_EXPRS")
    advertised = {name: name for name in listed + latches}
    overrides = _overrides(config, advertised | EXPRESSIONS)
    attributes = _texts(config, advertised)
    given = {name.lower() for texts in (attributes, *overrides.values()) for name in texts}
    uid_domain = config.require("UID_DOMAIN")
    domains = {"UidDomain": quote(uid_domain), "FileSystemDomain": quote(config.require("FILESYSTEM_DOMAIN"))}
    worklife = config.get_float("CLAIM_WORKLIFE", -1)
    return Policy(
        attributes=domains | attributes,
        expressions=_texts(config, EXPRESSIONS, fall_back=True),
        overrides=overrides,
        job_attributes=(*JOB_ATTRIBUTES, *_names(config, "STARTD_JOB_ATTRS")),
        latches=tuple(latches),
        claim_worklife=worklife if worklife >= 0 else float("inf"),
        noclaim_shutdown=max(config.get_float("STARTD_NOCLAIM_SHUTDOWN"), 0) or float("inf"),
        match_timeout=_seconds(config, "MATCH_TIMEOUT"),
        killing_timeout=_seconds(config, "KILLING_TIMEOUT"),
        cleanup_grace=config.get_float("STARTER_CLEANUP_GRACE"),
        polling_interval=_seconds(config, "POLLING_INTERVAL"),
        update_interval=_seconds(config, "UPDATE_INTERVAL"),
        blame_limit=config.get_int("STARTD_BLAME_LIMIT"),
        blame_window=_seconds(config, "STARTD_BLAME_WINDOW"),
        blame_rest=_seconds(config, "STARTD_BLAME_REST"),
        uid_domain=uid_domain,
        trusts_uid_domain=config.get_bool("TRUST_UID_DOMAIN"),
        slot_users={
            found[1]: user
            for name in config.names("SLOT")
            if (found := re.fullmatch(r"(slot\d+(?:_\d+)?)_user", name.lower()))
            and (user := config.get(name))
        },
        own_user=config.require("USERNAME"),
        hides_home=hides_home(config),
        hides_home_from_guests=config.get_bool("STARTER_HIDE_HOME", True),
        warnings=tuple(
            f"STARTD_ATTRS lists {name}, which has no value" for name in listed if name.lower() not in given
        ),
    )


def hides_home(config: Config) -> bool:
    """Whoever names a FILESYSTEM_DOMAIN means jobs to use this machine's files."""
    is_alone = config.require("FILESYSTEM_DOMAIN").lower() == config.require("FULL_HOSTNAME").lower()
    return config.get_bool("STARTER_HIDE_HOME", is_alone)


def _texts(config: Config, attributes: dict[str, str], prefix: str = "", fall_back: bool = False) -> AdText:
    texts = {}
    for knob, attribute in attributes.items():
        if expr := config.get_expr(prefix + knob):
            texts[attribute] = expr.text
        elif fall_back and (default := config.default(knob)):
            texts[attribute] = parse(config.expanded(default), old=True).text
    return texts


def _overrides(config: Config, attributes: dict[str, str]) -> dict[str, AdText]:
    prefixes = {found[1] for name in config.names("SLOT") if (found := _PER_SLOT.fullmatch(name.lower()))}
    return {
        prefix: _texts(
            config,
            attributes | {name: name for name in _names(config, f"{prefix}_STARTD_ATTRS")},
            f"{prefix}_",
        )
        for prefix in sorted(prefixes)
    }


def _names(config: Config, knob: str) -> list[str]:
    names = config.get_list(knob)
    for name in names:
        if not ATTRIBUTE_NAME.fullmatch(name):
            remedy = "List the names of knobs, and give each its value on a line of its own."
            raise config.error(knob, f"{knob.upper()} lists {name!r}, which is not an attribute name", remedy)
    return names


def _seconds(config: Config, knob: str) -> float:
    seconds = config.get_float(knob)
    if not seconds >= 0.1:
        raise config.error(knob, f"{knob} = {seconds:g} is too short", "Give at least 0.1 seconds.")
    return seconds
