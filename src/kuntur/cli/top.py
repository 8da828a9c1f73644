"""kuntur top"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.live import Live

from kuntur.cli.command import Arguments
from kuntur.cli.keyboard import keys, read_interval
from kuntur.cli.selection import PLACE_USAGE, Place, login
from kuntur.cli.views.dashboard import Snapshot, chart_width, dashboard
from kuntur.client.collector import Collector
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.insight import activity, listing, machines, users

USAGE = f"""
Usage: kuntur top [FLAG]...

Show the pool live: its jobs, batches, users and machines. The key q quits, and m shows only your own batches.
Where the output is no terminal, it is printed once.

  --once                  print it once, also on a terminal
  --interval SECONDS      between updates, in place of 1
{PLACE_USAGE}
"""
CHART_SECONDS = 600
ROWS_WHEN_PRINTED = 50
REST_FACTOR = 4  # a slow answer is followed by a rest, so that watching a large pool does not load it


def run(arguments: Arguments) -> int:
    place, once, interval = Place(), not sys.stdout.isatty(), 1.0
    while arguments.advance():
        if arguments.flag("once"):
            once = True
        elif arguments.flag("interval"):
            interval = read_interval(arguments)
        elif not place.take(arguments):
            raise arguments.unknown()
    config = load_config()
    console = Console(highlight=False, markup=False, emoji=False)

    def look(owner: str) -> Snapshot:
        return _look(config, place, owner, console.width, ROWS_WHEN_PRINTED if once else console.height)

    first = look("")
    if once:
        console.print(dashboard(first, console.width, None))
        return 0
    try:
        _watch(console, first, look, interval)
    except KeyboardInterrupt:
        pass
    return 0


def _watch(console: Console, seen: Snapshot, look: Callable[[str], Snapshot], interval: float) -> None:
    owner, took = "", 0.0
    with keys() as wait, Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            live.update(dashboard(seen, console.width, console.height), refresh=True)
            key = wait(max(interval, took * REST_FACTOR)).lower()
            if "q" in key or key == "\x1b":
                return
            if key == "m":
                owner = "" if owner else login()
            began = time.monotonic()
            try:
                seen = look(owner)
            except KunturError as error:
                seen = seen._replace(problem=f"Not up to date: {error.cause}")
            took = min(time.monotonic() - began, 5)


def _look(config: Config, place: Place, owner: str, width: int, rows: int) -> Snapshot:
    schedd, problem = place.schedd(config), ""
    name = schedd.ping()["name"]
    found: dict[str, Any] = {"machines": [], "users": []}
    try:
        collector = Collector(config, place.pool)
        found["machines"] = machines.machines(collector)
        found["users"] = users.users(collector)
    except KunturError as error:
        problem = error.cause
    return Snapshot(
        name=name,
        activity=activity.activity(schedd, CHART_SECONDS, chart_width(width)),
        batches=listing.batches(schedd, owner=owner, limit=max(1, min(rows, 200))),
        owner=owner,
        problem=problem,
        **found,
    )
