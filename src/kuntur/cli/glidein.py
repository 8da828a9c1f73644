"""kuntur glidein"""

from __future__ import annotations

import re
from typing import Any

from kuntur.cli.command import Arguments, warn
from kuntur.cli.invite import duration
from kuntur.cli.views.output import printable
from kuntur.cli.views.table import Column, render
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.federation.glidein.launching import home_address, make_kit, submit_glideins
from kuntur.federation.glidein.roster import Glidein, queued_glideins, with_slots
from kuntur.federation.glidein.terms import MAX_COUNT, Terms, full_resource, only_for, read_extra_config
from kuntur.submit.context import login_name
from kuntur.wire.address import is_loopback, split_address

USAGE = """
Usage: kuntur glidein --on WHERE [-n COUNT] [OPTIONS]
       kuntur glidein --list
       kuntur glidein --cancel [--name NAME]

Borrow machines from another batch system. Each glidein is a job there, which joins this pool, runs
your jobs, and ends when it is idle or its time is up.

    --on WHERE          slurm, htcondor, or for another Kuntur pool 'condor SCHEDD POOL'
    -n COUNT            how many; 1 by default
    --cpus COUNT        the cores of each; 1 by default
    --memory SIZE       its memory for jobs, as in 500M or 8G; 1G a core by default
    --disk SIZE         the same for disk; Slurm is not asked for any
    --gpus COUNT
    --time TIME         how long it may run, as in 30m or 12h; 1h by default
    --idle TIME         how long it waits for a job; 5m by default
    --bundle FILE       from `kuntur bundle`, for hosts that do not see this installation
    --queue NAME        Slurm's partition
    --project NAME      Slurm's account
    --submit-args TEXT  more arguments for sbatch or condor_submit
    --shared-files      its hosts see this one's files and accounts, so jobs' files need not travel
    --config FILE       more configuration for its daemons
    --anyone            run every user's jobs under your account there; its home is hidden where possible
    --name NAME         its GLIDEIN_Site; by default what --on says
    --list              show each glidein, and why it waits or has failed
    --cancel            end your glideins; jobs on them go back to the queue
"""
_TEXTS = {"bundle": "bundle", "queue": "queue", "project": "project", "submit-args": "submit_arguments"}
_MIB = {"": 1, "m": 1, "g": 1 << 10, "t": 1 << 20}


def run(arguments: Arguments) -> int:
    given: dict[str, Any] = {"start": only_for([login_name()])}
    where, name, count, action = "", "", 1, ""
    while arguments.advance():
        if arguments.word == "-n" or arguments.flag("count", 3):
            count = arguments.integer("a count")
        elif arguments.flag("on", 2):
            where = arguments.value("slurm, htcondor or 'condor SCHEDD POOL'")
        elif arguments.flag("name", 2):
            name = arguments.value("a name")
        elif arguments.flag("list") or arguments.flag("cancel", 2):
            action = "list" if arguments.flag("list") else "cancel"
        else:
            given |= _term(arguments)
    config = load_config()
    if action and where:
        raise KunturError(f"--{action} does not go with --on", remedy="Pick glideins with --name.")
    if action:
        found = [
            each for each in queued_glideins(config, "AnnexName is undefined") if name in ("", each.site)
        ]
        return _list(with_slots(config, found)) if action == "list" else _cancel(config, found)
    if not where:
        raise KunturError(
            "say where the glideins are to run", remedy="For example: kuntur glidein --on slurm"
        )
    for flag, number in (("-n", count), ("--cpus", given.get("cpus", 1))):
        if not 0 < number <= MAX_COUNT:
            raise KunturError(f"{flag} cannot be {number}", remedy=f"Give 1 to {MAX_COUNT:,}.")
    resource = full_resource(where)
    name = name or {"batch slurm": "slurm", "batch condor": "htcondor"}.get(resource.lower(), "kuntur")
    terms = Terms(name, resource, **given)
    if is_loopback(host := split_address(home_address(config))[0]):
        warn(f"the pool listens on {host}, so only a glidein on this host can join; see `kuntur up --listen`")
    cluster = submit_glideins(config, terms, make_kit(config, terms), count, {})
    print(f"{count} glidein(s) submitted to cluster {cluster}. To follow them: kuntur glidein --list")
    return 0


def _term(arguments: Arguments) -> dict[str, object]:
    for flag, term in _TEXTS.items():
        if arguments.flag(flag, 2):
            return {term: arguments.value("a value")}
    for term in ("cpus", "gpus"):
        if arguments.flag(term, 2):
            return {term: arguments.integer("a count")}
    for term in ("memory", "disk"):
        if arguments.flag(term):
            text = arguments.value("a size")
            if not (size := re.fullmatch(r"([1-9][0-9]{0,11}) ?([mgt]?)(?:i?b)?", text.lower())):
                raise KunturError(f"{arguments.word} needs a size, not {text!r}", remedy="Write 500M or 8G.")
            return {term: int(size[1]) * _MIB[size[2]]}
    if arguments.flag("time") or arguments.flag("idle"):
        return {"seconds" if arguments.flag("time") else "idle_seconds": duration(arguments)}
    if arguments.flag("shared-files", 2):
        return {"shared_files": True}
    if arguments.flag("anyone"):
        return {"start": "true"}
    if arguments.flag("config", 3):
        return {"extra_config": read_extra_config(arguments.value("a file"))}
    raise arguments.unknown()


def _list(glideins: list[Glidein]) -> int:
    rows = [[each.id, each.site, each.stage.value, printable(_remark(each))] for each in glideins]
    columns = [Column(heading) for heading in ("ID", "SITE", "STATE", "")]
    print("\n".join(render(columns, rows)) if rows else "There are no glideins.")
    return 0


def _remark(glidein: Glidein) -> str:
    if not (slot := glidein.slot):
        return " ".join(glidein.reason().split())
    total = slot.get_int("TotalSlotCpus", 0)
    return f"{total - slot.get_int('Cpus', 0)} of {total} cores busy on {slot.get_str('Machine', '')}"


def _cancel(config: Config, glideins: list[Glidein]) -> int:
    ids = [each.id for each in glideins if each.job.get_str("Owner", "") == login_name()]
    done = Schedd(config).act("remove", ids=ids, reason="by kuntur glidein --cancel")["done"] if ids else 0
    print(f"Cancelled {done} glidein(s).")
    return 0
