"""condor_checkpoint: have running jobs store their state, and carry on."""

from __future__ import annotations

import sys
import time
from typing import Any

from kuntur.cli import targets
from kuntur.cli.command import Arguments, command
from kuntur.cli.targets import Target, Targets, ask_each
from kuntur.cli.views.output import printable
from kuntur.cli.views.table import duration
from kuntur.config import load_config
from kuntur.errors import KunturError

WAIT_SECONDS = 600
USAGE = f"""
Usage: condor_checkpoint [flags] [NAME...]

Each running job with a checkpoint_signal and a checkpoint_exit_code gets its signal, has its files
stored, and carries on. Other jobs are listed, and left alone.

  -wait SECONDS       the longest wait until all are stored ({WAIT_SECONDS}); 0 only sends the signals
{targets.USAGE}
"""
_LONGEST_PAUSE_SECONDS = 2.0

Run = dict[str, Any]  # as in kuntur.startd.checkpoints


@command(USAGE)
def main(arguments: Arguments) -> int:
    chosen, wait = Targets(), WAIT_SECONDS
    while arguments.advance():
        if arguments.flag("wait"):
            wait = arguments.integer("a number of seconds")
        elif not chosen.take(arguments):
            raise arguments.unknown(targets.UNSUPPORTED)
    runs, refusals = running_jobs(chosen.find(load_config(), "STARTD"), dry_run=False)
    if not runs and not refusals and not chosen.unknown:
        print("No job is running.")
    return 1 if await_checkpoints(runs, wait) + refusals + chosen.unknown else 0


def running_jobs(startds: list[Target], *, dry_run: bool) -> tuple[dict[Target, list[Run]], int]:
    """The jobs of each startd that has any, and the number of startds that failed, which are reported."""
    found, refusals = {}, 0
    for startd, reply in ask_each(
        startds, lambda one: one.call("checkpoint", slot=one.slot, dry_run=dry_run)
    ):
        if isinstance(reply, KunturError):
            print(f"ERROR: Can't send Checkpoint command to {startd}: {reply}", file=sys.stderr)
            refusals += 1
        elif reply:
            found[startd] = reply
    return found, refusals


def say(run: Run, text: str) -> None:
    print(printable(f"Job {run['job']} of {run['schedd']} on {run['slot']}: {text}"), flush=True)


def unsaved(run: Run) -> str:
    return duration(run["unsaved_seconds"])


def await_checkpoints(runs: dict[Target, list[Run]], seconds: float) -> int:
    """Say how each job fares, and return the number that could have stored a checkpoint but did not."""
    waiting = {startd: list(filter(_was_signalled, jobs)) for startd, jobs in runs.items()}
    for run in (run for jobs in runs.values() for run in jobs):
        if not run["can_checkpoint"]:
            say(run, f"has no checkpoint_signal; if stopped now, it would lose {unsaved(run)} of work")
        elif not run["executing"]:
            say(run, "is starting or suspended, so it stores no checkpoint now")
        elif seconds <= 0:
            say(run, "was sent its checkpoint_signal")
    if seconds <= 0:
        return 0
    deadline, pause = time.monotonic() + seconds, 0.05
    while (
        waiting := {startd: jobs for startd, jobs in waiting.items() if jobs}
    ) and time.monotonic() < deadline:
        time.sleep(pause := min(1.5 * pause, _LONGEST_PAUSE_SECONDS))
        for startd, now in ask_each(list(waiting), lambda one: one.call("checkpoint", dry_run=True)):
            if not isinstance(now, KunturError):
                waiting[startd] = _still_waiting(waiting[startd], now)
    late = [run for jobs in waiting.values() for run in jobs]
    for run in late:
        say(run, f"was sent its checkpoint_signal, but has stored no checkpoint in {seconds:g} s")
    return len(late)


def _was_signalled(run: Run) -> bool:
    return bool(run["can_checkpoint"] and run["executing"])


def _still_waiting(asked: list[Run], now: list[Run]) -> list[Run]:
    counts = {(run["slot"], run["job"], run["began"]): run["checkpoints"] for run in now}
    left = []
    for run in asked:
        count = counts.get((run["slot"], run["job"], run["began"]))
        if count is None:
            say(run, "left the machine meanwhile")
        elif count > run["checkpoints"]:
            say(run, "stored a checkpoint, and carries on")
        else:
            left.append(run)
    return left
