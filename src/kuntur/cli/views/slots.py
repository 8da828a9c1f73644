"""condor_status's tables of slots, each with its totals."""

from __future__ import annotations

from kuntur.cli.views.table import GROW, SPILL, Column, duration, integer, numbers, render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from kuntur.classad import ClassAd

    Tables = tuple[list[str], list[str]]  # the lines of the ads, and the lines of their totals

ATTRIBUTES = (
    *("Name", "Machine", "OpSys", "Arch", "OpSysAndVer", "OpSysShortName", "OpSysMajorVer"),
    *("State", "Activity", "EnteredCurrentState", "EnteredCurrentActivity", "MyCurrentTime", "LastHeardFrom"),
    *("Cpus", "Memory", "Disk", "Mips", "KFlops", "GPUs", "GPUs_GlobalMemoryMb", "GPUs_DeviceName"),
    *(
        "LoadAvg",
        "CondorLoadAvg",
        "TotalLoadAvg",
        "KeyboardIdle",
        "RecentJobStarts",
        "RemoteUser",
        "ClientMachine",
    ),
    *("PartitionableSlot", "DynamicSlot", "ChildState", "ChildActivity", "ChildMemory"),
    *("TotalCpus", "TotalGPUs", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotGPUs"),
)

_STATE_HEADINGS = ("Owner", "Claimed", "Unclaimed", "Matched", "Preempting", " Drain", "Backfill", "BkIdle")
_STATES = ("Owner", "Claimed", "Unclaimed", "Matched", "Preempting", "Drained", "Backfill", "BkIdle")
_KEY_WIDTH = 14


def default_tables(ads: list[ClassAd], *, wide: bool = False) -> Tables:
    columns = [*_identity_columns(), Column("State"), Column("Activity"), *numbers("LoadAv")]
    columns += [Column("Mem ", right=True, fit=GROW if wide else SPILL)]
    columns += numbers("ActivityTime" if wide else " ActvtyTime")
    rows = [
        [
            *_identity(ad),
            *_state(ad),
            _load(ad),
            integer(ad, "Memory"),
            time_since(ad, "EnteredCurrentActivity"),
        ]
        for ad in ads
    ]
    states = ((_platform(ad), *_state(ad)) for ad in ads)
    return render(columns, rows), state_totals(states, 0 if wide else _KEY_WIDTH)


def claimed_tables(ads: list[ClassAd]) -> Tables:
    columns = [
        *_identity_columns(),
        *numbers("LoadAv"),
        Column("RemoteUser", 20),
        Column("ClientMachine", 16),
    ]
    rows = [
        [*_identity(ad), _load(ad), ad.get_str("RemoteUser", ""), ad.get_str("ClientMachine", "")]
        for ad in ads
    ]

    def sums(group: list[ClassAd]) -> list[str]:
        load = sum(ad.get_float("LoadAvg", 0.0) for ad in group) / len(group)
        return [str(len(group)), _sum(group, "Mips"), _sum(group, "KFlops"), f"  {load:.3f}"]

    headings = [*numbers("Machines", "        MIPS", "      KFLOPS"), Column("  AvgLoadAvg")]
    return render(columns, rows, trim=False), totals(_grouped(ads, _platform), headings, sums)


def server_tables(ads: list[ClassAd]) -> Tables:
    names = ("Memory", "Disk", "Mips", "KFlops")
    columns = [*_identity_columns(), *numbers("LoadAv", "Memory  ", "Disk     ", "Mips   ", "KFlops   ")]
    rows = [[*_identity(ad), _load(ad), *(integer(ad, name) for name in names)] for ad in ads]

    def sums(group: list[ClassAd]) -> list[str]:
        available = sum(_state(ad)[0] in ("Claimed", "Unclaimed") for ad in group)
        return [str(len(group)), str(available), *(_sum(group, name) for name in names)]

    headings = numbers("Machines", "Avail", " Memory    ", "   Disk    ", "   MIPS    ", " KFLOPS    ")
    return render(columns, rows, trim=False), totals(_grouped(ads, _platform), headings, sums)


def state_tables(ads: list[ClassAd]) -> Tables:
    columns = [Column("Name", 34), *numbers("Cpu", " Mem ", "LoadAv", "  KbdIdle   "), Column("State")]
    columns += [*numbers("  StateTime "), Column("Activ"), *numbers("  ActvtyTime")]
    rows = []
    for ad in ads:
        state, activity = _state(ad)
        keyboard = ad.get_int("KeyboardIdle", None)
        row = [ad.get_str("Name", ""), integer(ad, "Cpus"), integer(ad, "Memory"), _load(ad)]
        row += ["" if keyboard is None else duration(keyboard), state, time_since(ad, "EnteredCurrentState")]
        rows.append([*row, activity, time_since(ad, "EnteredCurrentActivity")])
    return render(columns, rows), state_totals((_state(ad)[1], *_state(ad)) for ad in ads)


def gpu_tables(ads: list[ClassAd]) -> Tables:
    columns = [
        Column("Name", 34),
        Column("State"),
        Column("User"),
        *numbers("GPUs", "GPU-Memory"),
        Column("GPU-Name"),
    ]
    rows = [
        [
            *(ad.get_str(name, "") for name in ("Name", "State", "RemoteUser")),
            *(integer(ad, name) for name in ("GPUs", "GPUs_GlobalMemoryMb")),
            ad.get_str("GPUs_DeviceName", ""),
        ]
        for ad in ads
    ]
    return render(columns, rows), state_totals((_platform(ad), *_state(ad)) for ad in ads)


def _identity_columns() -> list[Column]:
    return [Column("Name", 34, fit=SPILL), Column("OpSys", 10, fit=SPILL), Column("Arch", 8, fit=SPILL)]


def _identity(ad: ClassAd) -> list[str]:
    return [ad.get_str(name, "") for name in ("Name", "OpSys", "Arch")]


def _state(ad: ClassAd) -> tuple[str, str]:
    return ad.get_str("State", ""), ad.get_str("Activity", "")


def _platform(ad: ClassAd) -> str:
    return f"{ad.get_str('Arch', '?')}/{ad.get_str('OpSys', '?')}"


def _load(ad: ClassAd) -> str:
    load = ad.get_float("CondorLoadAvg", ad.get_float("LoadAvg", None))
    return "" if load is None else f"{load:.3f}"


def _sum(ads: list[ClassAd], name: str) -> str:
    return str(sum(ad.get_int(name, 0) for ad in ads))


def time_since(ad: ClassAd, name: str) -> str:
    """By the clock of the ad's own machine, which need not agree with ours."""
    start, now = ad.get_int(name, None), ad.get_int("MyCurrentTime", ad.get_int("LastHeardFrom", None))
    return "[Unknown]" if start is None or now is None else duration(now - start)


def _grouped(ads: list[ClassAd], key: Callable[[ClassAd], str]) -> dict[str, list[ClassAd]]:
    groups: dict[str, list[ClassAd]] = {}
    for ad in ads:
        groups.setdefault(key(ad), []).append(ad)
    return groups


def totals(
    groups: dict[str, list[ClassAd]], columns: list[Column], sums: Callable[[list[ClassAd]], list[str]]
) -> list[str]:
    rows = [[key, *sums(group)] for key, group in sorted(groups.items())]
    everything = [ad for group in groups.values() for ad in group]
    return totals_block(columns, rows, sums(everything))


def totals_block(
    columns: list[Column], rows: Sequence[Sequence[str]], overall: Sequence[str], key_width: int = _KEY_WIDTH
) -> list[str]:
    heading, *lines, last = render(
        [Column("", key_width, right=True), *columns], [*rows, ["Total", *overall]]
    )
    return [heading, "", *lines, "", last]


def state_totals(slots: Iterable[tuple[str, str, str]], key_width: int = _KEY_WIDTH) -> list[str]:
    """How many slots are in each state, from the (group, state, activity) of each."""
    groups: dict[str, list[str]] = {}
    for key, state, activity in slots:
        groups.setdefault(key, []).append("BkIdle" if (state, activity) == ("Backfill", "Idle") else state)

    def count(states: list[str]) -> list[str]:
        return [str(len(states)), *(str(states.count(state)) for state in _STATES)]

    rows = [[key, *count(states)] for key, states in sorted(groups.items())]
    everything = [state for states in groups.values() for state in states]
    return totals_block(numbers("Total", *_STATE_HEADINGS), rows, count(everything), key_width)
