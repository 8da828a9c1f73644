"""condor_prio: change the order in which one user's jobs run."""

from __future__ import annotations

from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.selection import PLACE_USAGE, Place, Selection
from kuntur.cli.version import take_common
from kuntur.config import load_config
from kuntur.errors import KunturError

USAGE = f"""
Usage: condor_prio (-p N | +N | -N) [FLAG]... (CLUSTER | CLUSTER.PROC | USER)... | -a

Change JobPrio. Of one user's jobs, those with the highest run first; other users are not affected.

  -p N                    set it to N
  +N, -N                  raise or lower it by N
  -a                      for all your jobs; for a queue superuser, everybody's
  -constraint EXPR        only for the jobs for which EXPR is true
{PLACE_USAGE}
"""
MAX_PRIORITY = 2**31 - 1


@command(USAGE)
def main(arguments: Arguments) -> int:
    selection, place = Selection(), Place()
    priority, everything = "", False
    while arguments.advance():
        word = arguments.word
        if word.startswith(("+", "-")) and word[1:].isdecimal() and len(word) < 100:
            priority = f"(JobPrio ?: 0) + ({_in_range(int(word))})"
        elif arguments.flag("p"):
            priority = str(_in_range(arguments.integer("a whole number")))
        elif arguments.flag("all"):
            everything = True
        elif not (selection.take(arguments) or place.take(arguments) or take_common(arguments)):
            raise arguments.unknown()
    if not priority or not (everything or any(selection.arguments.values())):
        raise KunturError(
            "give a priority and the jobs that get it", remedy="For example: condor_prio -p 10 12.0"
        )
    counts = place.schedd(load_config()).edit({"JobPrio": priority}, **selection.arguments, evaluate=True)
    if counts["denied"] and not (everything or counts["done"]):
        raise KunturError("only their owner may change the priority of those jobs")
    if not counts["done"]:
        warn("no such job is in the queue, so nothing was changed")
    return 0


def _in_range(number: int) -> int:
    if abs(number) > MAX_PRIORITY:
        raise KunturError(f"{number} is out of range", remedy=f"A priority is within {MAX_PRIORITY:,} of 0.")
    return number
