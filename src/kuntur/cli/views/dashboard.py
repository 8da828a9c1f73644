"""The screen of `kuntur top`."""

from __future__ import annotations

import math
import time
from typing import Any, NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from kuntur.cli.views.figures import apportion, lasting, size
from kuntur.cli.views.output import printable
from kuntur.insight.machines import totals
from kuntur.insight.mismatch import count

# The terminal's own colours, which suit its background. Without colour, the marks still differ.
STYLES = {
    "succeeded": ("green", "━"),
    "failed": ("red", "×"),
    "removed": ("bright_black", "×"),
    "futile": ("bright_black", "×"),
    "running": ("blue", "━"),
    "held": ("magenta", "!"),
    "idle": ("yellow", "─"),
    "waiting": ("bright_black", "─"),
}
LEVELS = "▁▂▃▄▅▆▇█"
FIGURES_WIDTH = 20
HEAD_LINES = 6
WIDE = 100


class Snapshot(NamedTuple):
    name: str
    activity: dict[str, Any]
    batches: dict[str, Any]
    users: list[dict[str, Any]]
    machines: list[dict[str, Any]]
    owner: str
    problem: str


def chart_width(width: int) -> int:
    return max(10, min(width - FIGURES_WIDTH, 300))


def dashboard(seen: Snapshot, width: int, height: int | None) -> RenderableType:
    """With a `height` it fills that many lines, and the batches get what the others leave."""
    batches = seen.batches["batches"]
    users = [user for user in seen.users if user["running"] or user["idle"] or user["held"]]
    if height is None:
        rows = [len(batches), len(users), len(seen.machines)]
    else:
        room = max(3, height - HEAD_LINES - 7)  # three headings and the gaps before them, and the last line
        few = [min(len(each), max(1, room // 4)) for each in (users, seen.machines)]
        rows = [min(len(batches), max(1, room - sum(few))), *few]
        rows[2] = min(len(seen.machines), max(rows[2], room - rows[0] - rows[1]))
        rows[1] = min(len(users), max(rows[1], room - rows[0] - rows[2]))
    tables = [
        _batches(batches[: rows[0]], seen.batches["total"], seen.activity["time"], width),
        _users(users[: rows[1]], len(users)),
        _machines(seen.machines[: rows[2]], len(seen.machines), width),
    ]
    parts: list[RenderableType] = [*_head(seen, width)]
    for table in tables:
        parts += ["", table]
    if height is not None:
        parts += [""] * (height - HEAD_LINES - 7 - sum(rows))
    if seen.problem:
        parts.append(_line((printable(seen.problem), "bold red")))
    elif height is not None:
        other = "everybody's batches" if seen.owner else "only my batches"
        parts.append(_line(("q", "bold"), (" quit   ", "dim"), ("m", "bold"), (f" {other}", "dim")))
    return Group(*parts)


def _head(seen: Snapshot, width: int) -> list[Text]:
    pool, now, series = totals(seen.machines), seen.activity["jobs"], seen.activity["series"]
    cores, clock = pool["cpus"], time.strftime("%H:%M:%S", time.localtime(seen.activity["time"]))
    in_use = f"{cores['used']:,} of {count(cores['total'], 'core')} in use"
    about = f"   {count(pool['machines'], 'machine')}, {in_use}"
    title = _line(("Kuntur ", "bold"), (printable(seen.name), ""), (about, "dim"))
    title.truncate(max(0, width - len(clock) - 1), overflow="ellipsis", pad=True)
    cells = chart_width(width)
    period = f"{'':{FIGURES_WIDTH}}the last {round(cells * seen.activity['step'] / 60)} min"
    lines = [title.append(f" {clock}", "dim"), _line((period, "dim"))]
    charts = [(state, now[state], STYLES[state][0], [point[state] for point in series]) for state in now]
    ended = [point["succeeded"] + point["failed"] + point["removed"] for point in series]
    for label, figure, colour, values in [
        *charts,
        ("ended/min", seen.activity["ended_last_minute"], "green", ended),
    ]:
        figures = (f"{label.capitalize():<10}", "dim"), (f"{figure:>8,}  ", f"bold {colour}")
        lines.append(_line(*figures).append(_spark(values, cells, colour)))
    return lines


def _spark(values: list[int], width: int, colour: str) -> Text:
    most, line = max(values, default=0), Text.assemble(("." * (width - len(values)), "bright_black"))
    for value in values:
        # The highest level is left out, or the lines would run into each other.
        line.append(
            LEVELS[math.ceil(value / most * 6)] if value else LEVELS[0], colour if value else "bright_black"
        )
    return line


def _batches(batches: list[dict[str, Any]], total: int, now: float, width: int) -> Table:
    bar, wide = max(8, width // 6), width >= WIDE
    table = _table("BATCH", len(batches), total, *["OWNER"] * wide)
    _add_numbers(table, "DONE", "FAILED", "RUN", "IDLE", "HELD")
    table.add_column("", width=bar)
    _add_numbers(table, *["TOTAL", "AGE"] * wide)
    for batch in batches:
        counts = batch["counts"]
        shown = counts | {"idle": counts["idle"] + counts["waiting"]}
        age = lasting(max(0, now - (batch["submitted"] or now))).split(" ")[:2]
        table.add_row(
            _line((f"{batch['id']} ", "dim"), (printable(batch["name"]), "" if batch["queued"] else "dim")),
            *[Text(printable(batch["owner"][:16]))] * wide,
            *(_number(shown[state], state) for state in ("succeeded", "failed", "running", "idle", "held")),
            _bar(counts, bar),
            *[f"{batch['total']:,}", " ".join(age)] * wide,
        )
    return table


def _users(users: list[dict[str, Any]], total: int) -> Table:
    table = _table("USER", len(users), total)
    _add_numbers(table, "RUN", "IDLE", "HELD", "CORES", "DUE", "PRIORITY")
    for user in users:
        jobs = (_number(user[state], state) for state in ("running", "idle", "held"))
        priority = f"{user['priority']:,.0f}" if user["priority"] else ""
        table.add_row(
            Text(printable(user["name"])),
            *jobs,
            f"{user['cores']:,.0f}",
            f"{user['cores_due']:,.1f}",
            priority,
        )
    return table


def _machines(machines: list[dict[str, Any]], total: int, width: int) -> Table:
    table, bar = _table("MACHINE", len(machines), total, "STATE"), max(6, width // 10)
    for heading in ("CORES", "MEMORY"):
        _add_numbers(table, heading)
        table.add_column("", width=bar)
    _add_numbers(table, "LOAD")
    for machine in machines:
        cpus, memory = machine["cpus"], machine["memory"]
        table.add_row(
            Text(printable(machine["name"])),
            Text(machine["state"], "magenta" if machine["state"] == "closed" else ""),
            f"{cpus['used']:,}/{cpus['total']:,}",
            _bar({"running": cpus["used"], "waiting": cpus["total"] - cpus["used"]}, bar),
            size(memory["total"]),
            _bar({"running": memory["used"], "waiting": memory["total"] - memory["used"]}, bar),
            f"{machine['load'] or 0:.1f}",
        )
    return table


def _table(heading: str, shown: int, total: int, *texts: str) -> Table:
    table = Table(box=None, expand=True, pad_edge=False, header_style="bold")
    table.add_column(heading + (f" ({shown:,} of {total:,})" if shown < total else ""), ratio=1, no_wrap=True)
    for text in texts:
        table.add_column(text, no_wrap=True)
    return table


def _add_numbers(table: Table, *headings: str) -> None:
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)


def _number(number: int, state: str) -> Text:
    return Text(f"{number:,}", STYLES[state][0]) if number else Text("·", "bright_black")


def _bar(counts: dict[str, int], width: int) -> Text:
    cells = apportion([max(0, counts.get(state, 0)) for state in STYLES], width)
    return _line(
        *((mark * many, colour) for (colour, mark), many in zip(STYLES.values(), cells, strict=True))
    )


def _line(*parts: tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")
