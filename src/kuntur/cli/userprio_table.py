"""The tables of condor_userprio, in HTCondor's layout."""

from __future__ import annotations

import time

from kuntur.cli.views.output import printable
from kuntur.cli.views.table import date

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from kuntur.classad import ClassAd

DAY = 86400
NO_GROUP = "<none>"
USUAL_COLUMNS = "cspfuhwqmx"  # by their letters in COLUMNS
GROUP_COLUMNS = set("kecstq")


def slot_lines(slots: list[ClassAd]) -> Iterator[str]:
    yield "Resource Name                    Start Time   Match Time"
    yield "-------------                    ----------   ----------"
    for slot in slots:
        started = slot.get_int("StartTime", 0)
        seconds = max(0, slot.get_int("LastUpdate", 0) - started)
        yield f"{name_of(slot):<30}  {date(started):>11} {_days(seconds):>9}:{seconds % 60:02}"
    yield "-------------                   ------------  ------------"
    yield f"Number of Resources Used: {len(slots)}"


def name_of(ad: ClassAd) -> str:
    return ad.get_str("Name", "")


def _is_group(ad: ClassAd) -> bool:
    return ad.get_bool("IsAccountingGroup", False)


def last_update(ads: list[ClassAd]) -> int:
    return max((ad.get_int("LastUpdate", 0) for ad in ads), default=0) or int(time.time())


def _days(seconds: int) -> str:
    return f"{seconds // DAY}+{seconds % DAY // 3600:02}:{seconds % 3600 // 60:02}"


def _moment(seconds: int) -> str:
    if not 0 < seconds < 2**37:
        return "???"
    at = time.localtime(seconds)
    return f"{at.tm_mon}/{at.tm_mday:02}/{at.tm_year} {at.tm_hour:02}:{at.tm_min:02}"


def _decimal(name: str, unit: float = 1, places: int = 2) -> Callable[[ClassAd], str]:
    def cell(ad: ClassAd) -> str:
        value = ad.get_float(name, -1.0)
        return "" if value < 0 else f"{value / unit:.{places}f}"

    return cell


def _real_priority(ad: ClassAd) -> str:
    factor = ad.get_float("PriorityFactor", 0.0)
    return f"{ad.get_float('Priority', 0.0) / factor:.2f}" if factor else ""


def _surplus(ad: ClassAd) -> str:
    policy = ad.get_str("SurplusPolicy", "")
    return ("yes" if name_of(ad) == NO_GROUP else policy.replace("byquota", "ByQuota")).ljust(7)


def _time_since(ad: ClassAd) -> str:
    if not (last := ad.get_int("LastUsageTime", 0)):
        return ""
    seconds = ad.get_int("LastUpdate", last) - last
    return _days(seconds) if seconds > 0 else "<now>"


# Each column's letter, its two headings at its width, and its cell.
COLUMNS: dict[str, tuple[str, str, Callable[[ClassAd], str]]] = {
    "k": ("  Group  ", " Sort Key", _decimal("GroupSortKey")),
    "e": ("Effective", "  Quota  ", _decimal("EffectiveQuota")),
    "c": (" Config  ", "  Quota  ", _decimal("ConfigQuota")),
    "s": ("  Use  ", "Surplus", _surplus),
    "t": (" Subtree ", "  Quota  ", _decimal("SubtreeQuota")),
    "p": (" Effective  ", "  Priority  ", lambda ad: "" if _is_group(ad) else _decimal("Priority")(ad)),
    "r": ("  Real  ", "Priority", _real_priority),
    "f": ("Priority ", " Factor  ", _decimal("PriorityFactor")),
    "u": ("Wghted", "In Use", _decimal("WeightedResourcesUsed", places=0)),
    "h": ("Total Usage ", "(wghted-hrs)", _decimal("WeightedAccumulatedUsage", 3600)),
    "b": ("     Usage      ", "   Start Time   ", lambda ad: _moment(ad.get_int("BeginUsageTime", 0))),
    "l": ("      Last      ", "   Usage Time   ", lambda ad: _moment(ad.get_int("LastUsageTime", 0))),
    "w": ("Time Since", "Last Usage", _time_since),
    "q": (" Weighted ", "Requested ", _decimal("Requested", places=0)),
    "m": ("Submitter", "  Floor  ", lambda ad: _decimal("Floor")(ad) if ad.get_float("Floor", 0.0) else ""),
    "x": ("Submitter", " Ceiling ", _decimal("Ceiling")),
}


class Table:
    def __init__(self, ads: list[ClassAd], columns: str, layout: str, since: int) -> None:
        self._since, self._now = since, last_update(ads)
        active = [ad for ad in ads if ad.get_int("LastUsageTime", 0) >= since]
        self._users = sorted(
            (ad for ad in active if not _is_group(ad)),
            key=lambda ad: (ad.get_float("Priority", 0.0), name_of(ad)),
        )
        groups = sorted(
            filter(_is_group, active), key=lambda ad: (name_of(ad) == NO_GROUP, name_of(ad).lower())
        )
        letters = set(columns or USUAL_COLUMNS)
        self._quotas_only = letters <= GROUP_COLUMNS
        grouped = self._quotas_only or (
            letters != set("prf") and any(name_of(ad) != NO_GROUP for ad in groups)
        )
        self._groups = groups if grouped else []
        self._letters = [
            letter for letter in COLUMNS if letter in letters and (grouped or letter not in GROUP_COLUMNS)
        ]
        self._layout = (layout or "hierarchical") if grouped else "flat"

    def lines(self) -> Iterator[str]:
        rows = [(printable(label), ad) for label, ad in self._rows()]
        width = max([18, *(len(label) for label, _ in rows)])
        top, bottom = ("Group", "  User Name") if self._layout == "hierarchical" else ("", "User Name")
        columns = [COLUMNS[letter] for letter in self._letters]

        def line(label: str, cells: list[str]) -> str:
            return " ".join(
                [label.ljust(width), *map(str.rjust, cells, (len(column[0]) for column in columns))]
            )

        rule = line("-" * width, ["-" * len(column[0]) for column in columns])
        yield f"Last Priority Update: {date(self._now)}"
        yield line(top, [column[0] for column in columns])
        yield line("Name" if self._quotas_only else bottom, [column[1] for column in columns])
        yield rule
        yield from (line(label, [column[2](ad) for column in columns]) for label, ad in rows)
        yield rule
        totals = self._totals()
        yield line(
            f"Number of users: {len(self._users)}", [totals.get(letter, "") for letter in self._letters]
        )

    def _rows(self) -> Iterator[tuple[str, ClassAd]]:
        members: dict[str, list[ClassAd]] = {}
        for user in () if self._quotas_only else self._users:
            members.setdefault(
                "" if self._layout == "grouporder" else user.get_str("AccountingGroup", ""), []
            ).append(user)
        for group in self._groups:
            yield name_of(group), group
            for user in members.pop(name_of(group), ()):
                short = f"  {name_of(user).removeprefix(f'{name_of(group)}.')}"
                yield short if self._layout == "hierarchical" else name_of(user), user
        rest = {id(user) for users in members.values() for user in users}
        yield from ((name_of(user), user) for user in self._users if id(user) in rest)

    def _totals(self) -> dict[str, str]:
        in_use = sum(user.get_float("WeightedResourcesUsed", 0.0) for user in self._users)
        seconds = sum(user.get_float("WeightedAccumulatedUsage", 0.0) for user in self._users)
        window = (
            {"l": _moment(self._since), "w": _days(max(0, self._now - self._since))} if self._since else {}
        )
        return {"u": f"{in_use:.0f}", "h": f"{seconds / 3600:.2f}"} | window
