"""condor_status -compact: a line for each partitionable slot, and one for a machine's static slots."""

from __future__ import annotations

from kuntur.cli.views.slots import state_totals
from kuntur.cli.views.table import Column, numbers, render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad import ClassAd
    from kuntur.cli.views.slots import Tables

    Share = tuple[str, str, float]  # the state, activity and memory of one slot

_RECENT_MINUTES = 20  # the window of RecentJobStarts
_ACTIVITY_LETTERS = {"Benchmarking": "e"}


def compact_tables(ads: list[ClassAd]) -> Tables:
    carved: dict[str, list[ClassAd]] = {}
    machines: dict[tuple[str, str], list[ClassAd]] = {}
    for ad in ads:
        name = ad.get_str("Name", "")
        if ad.get_bool("DynamicSlot", False):
            slot, _, host = name.partition("@")
            carved.setdefault(f"{slot.rpartition('_')[0]}@{host}", []).append(ad)
        else:
            machines.setdefault(
                (ad.get_str("Machine", ""), name if _is_partitionable(ad) else ""), []
            ).append(ad)
    rows, states = [], []
    for (_, name), slots in machines.items():
        parts = _children(slots[0], carved.get(name, [])) if name else [_share(ad) for ad in slots]
        remainder = [_share(slots[0])] if name and (_has_room(slots[0]) or not parts) else []
        rows.append(_row(slots, parts, [*parts, *remainder]))
        states += [(platform(slots[0]), state, activity) for state, activity, _ in (*parts, *remainder)]
    columns = [
        Column("Machine", 12),
        Column("Platform"),
        *numbers("Slots", "Cpus", "Gpus", " TotalGb", "FreCpu"),
    ]
    columns += [*numbers(" FreeGb ", "CpuLoad"), Column("ST"), *numbers("Jobs/Min", "MaxSlotGb")]
    return render(columns, rows, trim=False), state_totals(states)


def _is_partitionable(ad: ClassAd) -> bool:
    return ad.get_bool("PartitionableSlot", False)


def _has_room(ad: ClassAd) -> bool:
    return ad.get_float("Cpus", 0.0) > 0 and ad.get_float("Memory", 0.0) > 0


def _share(ad: ClassAd) -> Share:
    return ad.get_str("State", "?"), ad.get_str("Activity", "?"), ad.get_float("Memory", 0.0)


def _children(parent: ClassAd, listed: list[ClassAd]) -> list[Share]:
    """Those `listed` are the fresher account, unless a constraint has hidden some of them."""
    states, activities, sizes = (parent.evaluate(f"Child{name}") for name in ("State", "Activity", "Memory"))
    if not (isinstance(states, list) and isinstance(activities, list) and isinstance(sizes, list)):
        return [_share(ad) for ad in listed]
    if len(listed) == len(states):
        return [_share(ad) for ad in listed]
    return [
        (str(state), str(activity), size if isinstance(size, int | float) else 0)
        for state, activity, size in zip(states, activities, sizes, strict=False)
    ]


def platform(ad: ClassAd) -> str:
    architecture = ad.get_str("Arch", "?")
    system = ad.get_str("OpSysShortName", "")
    system = f"{system}{ad.get_int('OpSysMajorVer', None) or ''}" if system else ad.get_str("OpSysAndVer", "")
    return f"{'x64' if architecture == 'X86_64' else architecture}/{system or ad.get_str('OpSys', '?')}"


def _row(slots: list[ClassAd], parts: list[Share], shown: list[Share]) -> list[str]:
    first = slots[0]
    free = [ad for ad in slots if ad.get_str("State", "") in ("Unclaimed", "Owner", "Drained")]
    gpus = first.get_int("TotalSlotGPUs" if _is_partitionable(first) else "TotalGPUs", None)
    gpus = first.get_int("TotalGPUs", None) if gpus is None else gpus
    load, cpus = first.get_float("TotalLoadAvg", None), first.get_float("TotalCpus", 0.0)
    return [
        first.get_str("Machine", ""),
        platform(first),
        f"{len(parts)}{' ' if _is_partitionable(first) else 'S'}",
        f"{_sum(slots, 'TotalSlotCpus'):.0f}",
        "" if gpus is None else str(gpus),
        f"{_sum(slots, 'TotalSlotMemory') / 1024:.2f}",
        f"{_sum(free, 'Cpus'):.0f}",
        f"{_sum(free, 'Memory') / 1024:.2f}",
        f"{load / cpus:.2f}" if load is not None and cpus else "",
        _agreed({state[:1] for state, _, _ in shown})
        + _agreed({_ACTIVITY_LETTERS.get(activity, activity[:1].lower()) for _, activity, _ in shown}),
        f"{_sum(slots, 'RecentJobStarts') / _RECENT_MINUTES:.2f}",
        f"{max(size for _, _, size in parts) / 1024:.2f}" if parts else "*".ljust(len("MaxSlotGb")),
    ]


def _sum(ads: list[ClassAd], name: str) -> float:
    return sum(ad.get_float(name, 0.0) for ad in ads)


def _agreed(letters: set[str]) -> str:
    return min(letters) if len(letters) == 1 else "*"
