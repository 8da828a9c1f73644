"""condor_who: the jobs that run on this machine, or its daemons."""

from __future__ import annotations

import time

from kuntur.classad import ClassAd, is_true
from kuntur.cli.command import Arguments, command
from kuntur.cli.selection import parse_typed
from kuntur.cli.views import output
from kuntur.cli.views.table import Column, duration, integer, render
from kuntur.client.connection import Endpoint, Interrupted, Unreachable
from kuntur.config import Config, load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kuntur.classad import Expr

USAGE = f"""
Usage: condor_who [flags]

List the jobs that run on this machine. It needs no collector.

  -daemons                list the master and its daemons
  -quick                  the same, as an ad
  -wait-for-ready[:SECONDS] EXPR
                          that ad, once EXPR is true of it, as with -wait:60 IsReady (the default is 20 s)
{output.USAGE}
"""
_UNSUPPORTED = ("address", "logdir", "pid", "allpids", "snapshot", "statistics", "verbose", "diagnostic")
_WAIT_SECONDS = 20


@command(USAGE)
def main(arguments: Arguments) -> int:
    shown, view, seconds, condition = output.Output(), "jobs", 0, None
    while arguments.advance():
        if arguments.flag("daemons", 3):
            view = "daemons"
        elif arguments.flag("quick", 4):
            view = "ad"
        elif arguments.flag("wait-for-ready", 4):
            if arguments.suffix and not (arguments.suffix.isdecimal() and len(arguments.suffix) < 9):
                raise KunturError(f"{arguments.word}: the time must be a number", remedy="As in -wait:60.")
            view, seconds = "ad", int(arguments.suffix or _WAIT_SECONDS)
            condition = parse_typed(arguments.value("an expression, such as IsReady"))
        elif not shown.take(arguments):
            raise arguments.unknown(_UNSUPPORTED)
    config = load_config()
    if view == "ad":
        return _show_readiness(config, shown, condition, seconds)
    if view == "daemons":
        _show_daemons(config, shown)
    else:
        _show_jobs(config, shown)
    return 0


def _show_jobs(config: Config, shown: output.Output) -> None:
    slots = [ClassAd(ad) for ad in Endpoint(config, "STARTD").call("slots", constraint="JobId =!= undefined")]
    if not shown.is_table:
        shown.print_ads(slots, "status")
    elif slots:
        widths = {"OWNER": 0, "CLIENT": 0, "SLOT": 0, "JOB": 8, "RUNTIME": 10, "PID": 6, "PROGRAM": 0}
        columns = [Column(heading, width) for heading, width in widths.items()]
        shown.print_lines(["", *render(columns, [_job_row(slot) for slot in slots]), ""])


def _job_row(slot: ClassAd) -> list[str]:
    pid = integer(slot, "JobPid")
    try:
        with open(f"/proc/{pid or 0}/cmdline", errors="replace") as file:
            program = file.read(4096).replace("\0", " ").strip()
    except OSError:
        program = ""
    return [
        slot.get_str("RemoteOwner", ""),
        slot.get_str("ClientMachine", ""),
        slot.get_str("Name", "").partition("@")[0].removeprefix("slot"),
        slot.get_str("JobId", ""),
        duration(slot.get_int("TotalJobRunTime", 0)),
        pid,
        program,
    ]


def _show_daemons(config: Config, shown: output.Output) -> None:
    state = Endpoint(config, "MASTER").call("daemons")
    rows = [["Master", "yes", str(state["pid"]), str(state["parent"]), "no"]]
    for daemon in state["daemons"]:
        alive, status = ("yes", "no") if daemon["pid"] else ("no", daemon["exit_status"])
        pids = [str(daemon["pid"]), str(state["pid"])] if daemon["pid"] else ["?", "?"]
        rows.append([daemon["name"].title(), alive, *pids, "?" if status is None else str(status)])
    columns = [Column("Daemon", 12), *(Column(heading, 6) for heading in ("Alive", "PID", "PPID", "Exit"))]
    table = render(columns, [["-" * len(column.heading) for column in columns], *sorted(rows)])
    shown.print_lines(["", f'LOG directory "{config.require("LOG")}"', "", *table])


def _show_readiness(config: Config, shown: output.Output, condition: Expr | None, seconds: int) -> int:
    deadline = time.monotonic() + seconds
    while True:
        is_late = time.monotonic() >= deadline
        try:
            ad = _readiness(Endpoint(config, "MASTER").call("daemons"))
            holds = condition is None or is_true(condition.evaluate(ad))
            if holds or is_late:
                shown.form = shown.form or "long"
                shown.print_ads([ad], "status")
                return 0 if holds else 1
        except (Unreachable, Interrupted):
            if is_late:
                raise
        time.sleep(0.1)


def _readiness(state: Any) -> ClassAd:
    ad, states = ClassAd(), ["Alive"]
    ad.set("MASTER", "Alive")
    ad.set("MASTER_PID", state["pid"])
    for daemon in state["daemons"]:
        without_process = "Hold" if daemon["off"] else "Dead"
        states.append("Alive" if daemon["ready"] else "Startup" if daemon["pid"] else without_process)
        ad.set(daemon["name"], states[-1])
        ad.set(f"{daemon['name']}_PID", daemon["pid"] or 0)
        if daemon["name"] == "STARTD" and daemon["ready"]:
            ad.set("STARTD_State", "Ready")
    for name in ("Alive", "Dead", "Hold", "Startup"):
        ad.set(f"Num{name}", states.count(name))
    ad.set("NumDaemons", len(states))
    ad.set("IsReady", set(states) <= {"Alive", "Hold"} and not state["stopping"])
    return ad
