"""A frame of condor_watch_q, laid out as HTCondor's is."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kuntur.cli.views.figures import apportion
from kuntur.cli.views.output import printable
from kuntur.insight.tracking import RUNNING, Tracked

COLUMNS = ("REMOVED", "HELD", "SUSPENDED", "IDLE", "INPUT", "RUN", "OUTPUT", "DONE")
ALWAYS_SHOWN = ("IDLE", "RUN", "DONE")
YELLOW, CYAN, GREEN, RED = 93, 36, 32, 31
MARKS = {
    **{"IDLE": ("-", YELLOW), "INPUT": (">", CYAN), "RUN": ("=", CYAN), "OUTPUT": (">", CYAN)},
    **{"DONE": ("#", GREEN), "HELD": ("!", RED), "SUSPENDED": ("!", RED), "REMOVED": ("!", RED)},
}
SUMMARY = {
    **{"completed": ("DONE",), "removed": ("REMOVED",), "idle": ("IDLE",), "running": RUNNING},
    **{"held": ("HELD",), "suspended": ("SUSPENDED",)},
}
WIDEST_BAR = 79
NARROWEST_BAR = 7


@dataclass
class Look:
    switches: dict[str, bool]
    group_by: str = "batch"
    percentages: bool = False
    decay_seconds: float = 7 * 86400


def total_of(clusters: Iterable[Tracked]) -> Counter[str]:
    total: Counter[str] = Counter()
    for cluster in clusters:
        total.update(cluster.counts)
    return total


def frame(
    clusters: list[Tracked], names: Mapping[int | str, str], look: Look, width: int, height: int | None
) -> str:
    """`names` has the batch of a cluster, or of all the clusters in a log."""
    shown, total = look.switches, total_of(clusters)
    parts = []
    if shown["progress"]:
        parts.append(f"Total Progress: {_bar(total, min(WIDEST_BAR, width - 17), look)}")
    if shown["summary"]:
        parts.append(_summary(total, look.percentages))
    if shown["updated-at"]:
        parts.append(f"Updated at {time.strftime('%Y-%m-%d %H:%M:%S')}")
    if shown["table"]:
        groups: dict[str, list[Tracked]] = {}
        for cluster in clusters:
            groups.setdefault(printable(_group_of(cluster, names, look)), []).append(cluster)
        groups = {name: members for name, members in groups.items() if not _has_decayed(members, look)}
        lines = _table(groups, total, look, width)
        if height is not None and len(lines) > (room := max(3, height - 2 * len(parts) - 1)):
            lines[room - 1 :] = [f"and {len(lines) - room + 1:,} more rows"]
        parts.insert(0, "\n".join(lines))
    return "\n\n".join(parts)


def _group_of(cluster: Tracked, names: Mapping[int | str, str], look: Look) -> str:
    if look.group_by == "cluster":
        return str(cluster.id)
    if look.group_by == "batch":
        return names.get(cluster.log) or names.get(cluster.id) or f"ID: {cluster.id}"
    near = os.path.relpath(cluster.log)
    *folders, name = (cluster.log if near.startswith("..") else f"./{near}").split("/")
    if look.switches["abbreviate"]:
        folders = [folder[: 1 + folder.startswith(".")] for folder in folders]
    return "/".join([*folders, name])


def _has_decayed(members: list[Tracked], look: Look) -> bool:
    if look.switches["display-exited"] or any(each.active or each.has_unborn for each in members):
        return False
    at_read = look.switches["decay-start-at-read"]
    ends = (
        each.last_end_read_at if at_read else each.last_end.when or 0 for each in members if each.last_end
    )
    return time.time() - max(ends, default=0) >= look.decay_seconds


def _table(groups: dict[str, list[Tracked]], total: Counter[str], look: Look, width: int) -> list[str]:
    columns = [name for name in COLUMNS if total[name] or name in ALWAYS_SHOWN]
    tallies = [total_of(members) for members in groups.values()]
    rows = [[look.group_by.upper(), *columns, "TOTAL", "JOB_IDS"]] + [
        [name, *(str(tally[column] or "-") for column in columns), str(tally.total()), _active_ids(members)]
        for (name, members), tally in zip(groups.items(), tallies, strict=True)
    ]
    first, *middle, last = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines = [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], middle), row[-1].ljust(last)])
        for row in rows
    ]
    room = min(WIDEST_BAR, width - len(lines[0]) - 2)
    for number, tally in enumerate(tallies, 1):
        if look.switches["row-progress"] and room >= NARROWEST_BAR:
            lines[number] += f" {_bar(tally, room, look)}"
    return [line.rstrip() for line in lines]


def _active_ids(members: list[Tracked]) -> str:
    ends = sorted({(each.id, end(each.active)) for each in members if each.active for end in (min, max)})
    return " ... ".join("{}.{}".format(*job) for job in (ends if len(ends) < 2 else (ends[0], ends[-1])))


def _bar(counts: Counter[str], width: int, look: Look) -> str:
    inner = max(width, NARROWEST_BAR) - 2
    cells = apportion([counts[state] for state in MARKS], inner)
    pieces = [
        (mark * many, colour) for (mark, colour), many in zip(MARKS.values(), cells, strict=True) if many
    ]
    text = "".join(
        f"\x1b[{colour}m{piece}\x1b[0m" if look.switches["color"] else piece for piece, colour in pieces
    )
    return f"[{text or '-' * inner}]"


def _summary(total: Counter[str], percentages: bool) -> str:
    counts, jobs = (
        {word: sum(total[state] for state in states) for word, states in SUMMARY.items()},
        total.total(),
    )
    if percentages:
        return f"Total: {jobs} jobs; " + ", ".join(
            f"{many / (jobs or 1):.0%} {word}" for word, many in counts.items()
        )
    return f"Total: {jobs} jobs; " + ", ".join(f"{many} {word}" for word, many in counts.items() if many)
