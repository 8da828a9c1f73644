"""condor_status's tables of the ads that are not slots."""

from __future__ import annotations

from kuntur.cli.views.slots import time_since, totals_block
from kuntur.cli.views.table import Column, date, integer, numbers, render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad import ClassAd
    from kuntur.cli.views.slots import Tables

_JOB_COUNTS = ("RunningJobs", "IdleJobs", "HeldJobs")
_JOB_HEADINGS = ("RunningJobs", "  IdleJobs", "  HeldJobs")
_CYCLE = {
    "(Sec)": "Duration",
    "  Slots": "CandidateSlots",
    "Submitrs": "ActiveSubmitterCount",
    "Schedds": "NumSchedulers",
    "   Jobs": "NumIdleJobs",
    "Matches": "Matches",
    "Rejections": "Rejections",
}


def schedd_tables(ads: list[ClassAd]) -> Tables:
    names = [f"Total{name}" for name in _JOB_COUNTS]
    sums = _sums(ads, names)
    heading = " " * 14 + "".join(f" {name:>18}" for name in names)[1:]
    last = f"{'Total':>14}" + "".join(f" {count:>18}" for count in sums)[1:]
    return _job_counts(ads, names), [heading, "", " " * 14, last]


def submitter_tables(ads: list[ClassAd]) -> Tables:
    names = list(_JOB_COUNTS)
    groups: dict[str, list[ClassAd]] = {}
    for ad in ads:
        groups.setdefault(ad.get_str("Name", ""), []).append(ad)
    rows = [[name, *_sums(group, names)] for name, group in sorted(groups.items())]
    heading, *lines = totals_block(
        numbers(" " * 10, *_JOB_HEADINGS[1:]), rows, _sums(ads, names), key_width=0
    )
    # The first heading is a letter wider than its column, and starts in the gap before it.
    return _job_counts(ads, names), [
        heading.replace(" " * 13 + " IdleJobs", "RunningJobs   IdleJobs"),
        *lines,
    ]


def _job_counts(ads: list[ClassAd], names: list[str]) -> list[str]:
    rows = [[*_name_and_machine(ad), *(integer(ad, name) for name in names)] for ad in ads]
    return render([Column("Name", 15), Column("Machine", 12), *numbers(*_JOB_HEADINGS)], rows)


def _sums(ads: list[ClassAd], names: list[str]) -> list[str]:
    return [str(sum(ad.get_int(name, 0) for ad in ads)) for name in names]


def _name_and_machine(ad: ClassAd) -> list[str]:
    return [ad.get_str("Name", ""), ad.get_str("Machine", "")]


def master_tables(ads: list[ClassAd]) -> Tables:
    columns = [Column("Name", 12), Column("Version", 14), *numbers("Cpus", "  Memory  ", "   Uptime    ")]
    rows = []
    for ad in ads:
        memory = ad.get_int("DetectedMemory", None)
        row = [ad.get_str("Name", ""), _version(ad), integer(ad, "DetectedCpus")]
        rows.append(
            [*row, "" if memory is None else f"{memory / 1024:.1f} GB", time_since(ad, "DaemonStartTime")]
        )
    return render(columns, rows, trim=False), []


def _version(ad: ClassAd) -> str:
    """The number and the start of the build's name, from the $CondorVersion: ... $ banner."""
    words = ad.get_str("CondorVersion", "").split()
    build = words[words.index("BuildID:") + 1].partition("-")[0] if "BuildID:" in words[:-1] else ""
    return ".".join(filter(None, [*words[1:2], build]))


def negotiator_tables(ads: list[ClassAd]) -> Tables:
    rows = [
        [
            ad.get_str("Name", ""),
            date(ad.get_int("LastNegotiationCycleEnd0", None)),
            *(integer(ad, f"LastNegotiationCycle{name}0") for name in _CYCLE.values()),
        ]
        for ad in ads
    ]
    return render([Column("Name", 12), *numbers("LastCycleEnd", *_CYCLE)], rows), []


def collector_tables(ads: list[ClassAd]) -> Tables:
    names = ("RunningJobs", "IdleJobs", "HostsTotal")
    rows = [[*_name_and_machine(ad), *(integer(ad, name) for name in names)] for ad in ads]
    return render(
        [Column("Name"), Column("Machine", 18), *numbers(*_JOB_HEADINGS[:2], "HostsTotal")], rows
    ), []


def any_tables(ads: list[ClassAd]) -> Tables:
    rows = [
        [ad.get_str("MyType", "None"), ad.get_str("TargetType", "None"), ad.get_str("Name", "")] for ad in ads
    ]
    return render([Column("MyType", 18), Column("TargetType", 18), Column("Name", 41)], rows, trim=False), []
