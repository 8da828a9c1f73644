"""The factory's sites, as the configuration states them."""

from __future__ import annotations

from dataclasses import dataclass

from kuntur import CONDOR_VERSION
from kuntur.classad import ClassAd, quote
from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.federation.glidein.orders import drain_seconds
from kuntur.federation.glidein.terms import MAX_COUNT, Terms, execute_config, full_resource

MAX_SITES = 100
_ABILITIES = ("FileTransfer", "SelfCheckpointTransfers", "JobTransferPlugins", "JobDeferral", "IOProxy")


@dataclass(frozen=True, slots=True)
class Site:
    terms: Terms
    max_glideins: int
    max_pending: int
    backoff: float
    slot: ClassAd  # what a new glidein there is expected to offer


def read_sites(config: Config) -> list[Site]:
    names = list({name.lower(): name for name in config.get_list("FACTORY_SITES")}.values())
    if not 0 < len(names) <= MAX_SITES:
        raise config.error(
            "FACTORY_SITES",
            f"FACTORY_SITES names {len(names)} sites",
            f"List 1 to {MAX_SITES}, and give each a FACTORY_<NAME>_RESOURCE.",
        )
    return [_read_site(config, name) for name in names]


def _read_site(config: Config, name: str) -> Site:
    def number(suffix: str, least: int = 0, most: int = 2**31) -> int:
        knob = f"FACTORY_{name}_{suffix}"
        if not least <= (value := config.get_int(knob)) <= most:
            raise config.error(knob, f"{knob} cannot be {value}", f"Give {least:,} to {most:,}.")
        return value

    def text(suffix: str) -> str:
        return config.get(f"FACTORY_{name}_{suffix}") or ""

    try:
        start = config.get_expr(f"FACTORY_{name}_START")
        terms = Terms(
            name,
            full_resource(config.require(f"FACTORY_{name}_RESOURCE")),
            cpus=number("CPUS", 1),
            memory=number("MEMORY"),
            disk=number("DISK"),
            gpus=number("GPUS"),
            seconds=number("TIME"),
            idle_seconds=number("IDLE"),
            start=start.text if start else "true",
            bundle=text("BUNDLE"),
            queue=text("QUEUE"),
            project=text("PROJECT"),
            submit_arguments=text("SUBMIT_ARGS"),
            shared_files=config.get_bool(f"FACTORY_{name}_SHARED_FILES"),
            extra_config=text("CONFIG"),
        )
        limits = number("MAX_GLIDEINS", 0, MAX_COUNT), number("MAX_PENDING", 1, MAX_COUNT)
        return Site(
            terms, *limits, max(config.get_float("FACTORY_BACKOFF"), 1), _expected_slot(config, terms)
        )
    except KunturError as error:
        if error.file in config.files:
            raise
        place = f"{error.file}: " if error.file and error.file != "<text>" else ""
        raise config.error(
            "FACTORY_SITES", f"the site {name[:80]}: {place}{error.cause}", error.remedy
        ) from error


def _expected_slot(home: Config, terms: Terms) -> ClassAd:
    """A site is taken to be of this host's platform, unless STARTD_ATTRS in its own configuration differs."""
    theirs = Config.from_text(execute_config(terms, home, {}), "STARTD")
    words = {name: home.get(name) or "" for name in ("Arch", "OpSys", "OpSysAndVer", "OpSysName")} | {
        "MyType": "Machine",
        "Name": f"slot1@{terms.site}.glidein",
        "Machine": f"{terms.site}.glidein",
        "CondorVersion": CONDOR_VERSION,
        "FileSystemDomain": theirs.require("FILESYSTEM_DOMAIN"),
        "UidDomain": theirs.require("UID_DOMAIN"),
        "HasFileTransferPluginMethods": "file,http,https",
        "MachineResources": "Cpus Memory Disk GPUs",
    }
    slot = ClassAd(
        {name: quote(word) for name, word in words.items()} | {f"Has{name}": "true" for name in _ABILITIES}
    )
    amounts = {
        "Cpus": terms.cpus,
        "Memory": terms.memory_mib,
        "Disk": 1024 * terms.disk_mib,
        "GPUs": terms.gpus,
    }
    for name, amount in amounts.items():
        slot.update(dict.fromkeys((name, f"Total{name}", f"TotalSlot{name}"), str(amount)))
    # A glidein spends a little of its time on starting.
    usable = terms.seconds - drain_seconds(terms.seconds) - min(terms.seconds // 10, 30)
    slot.update(
        {"PartitionableSlot": "true", "Requirements": "START", "GLIDEIN_ToRetire": f"time() + {usable}"}
    )
    for name in ("START", *theirs.get_list("STARTD_ATTRS")):
        if value := theirs.get_expr(name):
            slot.set(name, value)
    return slot
