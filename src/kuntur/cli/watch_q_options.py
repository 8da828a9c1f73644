"""The flags of condor_watch_q."""

from __future__ import annotations

import re
import sys
from collections import Counter
from typing import NamedTuple

from kuntur.cli.command import Arguments, warn
from kuntur.cli.keyboard import read_interval
from kuntur.cli.selection import Place, as_job_id
from kuntur.cli.views.watching import Look
from kuntur.errors import KunturError
from kuntur.insight.tracking import RUNNING

USAGE = """
Usage: condor_watch_q [FLAG]...

Follow jobs through their event logs. The schedd is asked once, to find the logs. With none of the first five
flags, it follows your own jobs.

  -users USER...          -clusters ID...          -batches NAME...
  -larger-than ID         that cluster, and all later ones
  -files LOG...           every job in these logs
  -schedd NAME            -collector HOST[:PORT]
  -exit WHICH,STATE[,N]   exit with status N once all, any or none are active, done, idle or held
  -interval SECONDS       between updates, in place of 0.5
  -groupby batch|log|cluster
  -summary-type totals|percentages
  -exited-row-decay TIME  how long -no-display-exited keeps a finished row: 90s, 5m, 2h, 3d, 1w, 1M, 1y

Each of these has a -no- form:
  -table  -progress  -row-progress  -summary  -updated-at  -display-exited     on
  -color  -refresh  -exit-on-key-press                                         on at a terminal
  -abbreviate  -decay-start-at-read                                            off
"""
_STATES = {
    "active": ("IDLE", "HELD", "SUSPENDED", *RUNNING),
    "done": ("DONE",),
    "idle": ("IDLE",),
    "held": ("HELD",),
}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "": 604_800, "M": 2_592_000, "y": 31_536_000}


class Condition(NamedTuple):
    which: str
    state: str
    status: int

    def holds(self, counts: Counter[str], more_to_come: bool) -> bool:
        """Jobs that are yet to be made count as one idle job, so that a pause between two is not the end."""
        counts = counts + Counter(IDLE=more_to_come)
        fitting = sum(counts[state] for state in _STATES[self.state])
        return {"all": fitting == counts.total(), "any": fitting > 0, "none": not fitting}[self.which]


class Options:
    def __init__(self, arguments: Arguments) -> None:
        self.place = Place()
        self.lists: dict[str, list[str]] = {"users": [], "clusters": [], "files": [], "batches": []}
        self.larger_than: int | None = None
        self.conditions: list[Condition] = []
        self.interval = 0.5
        self.look = Look(
            dict.fromkeys(
                ("table", "progress", "row-progress", "summary", "updated-at", "display-exited"), True
            )
            | dict.fromkeys(("color", "refresh", "exit-on-key-press"), sys.stdout.isatty())
            | dict.fromkeys(("abbreviate", "decay-start-at-read"), False)
        )
        while arguments.advance():
            if not (self._take_selection(arguments) or self._take_manner(arguments)):
                raise arguments.unknown()
        self.clusters = [_cluster(word) for word in self.lists["clusters"]]

    def _take_selection(self, arguments: Arguments) -> bool:
        if name := next(
            (each for each in self.lists if arguments.flag(each, 1 + (each == "clusters"))), None
        ):
            self.lists[name].append(arguments.value("one value or more"))
            while (word := arguments.peek()) is not None and not word.startswith("-"):
                self.lists[name].append(arguments.value(""))
        elif arguments.flag("larger-than"):
            self.larger_than = _cluster(arguments.value("a cluster"))
        elif arguments.flag("schedd", 2):
            self.place.name = arguments.value("the name of a schedd")
        elif arguments.flag("collector", 4):
            self.place.pool = arguments.value("the address of a collector")
        else:
            return False
        return True

    def _take_manner(self, arguments: Arguments) -> bool:
        look = self.look
        if arguments.flag("exit", 2):
            self.conditions.append(_condition(arguments.value("a condition, such as all,done")))
        elif arguments.flag("interval"):
            self.interval = read_interval(arguments)
        elif arguments.flag("groupby"):
            look.group_by = _one_of(arguments, "batch", "log", "cluster")
        elif arguments.flag("summary-type", 8):
            look.percentages = _one_of(arguments, "totals", "percentages") == "percentages"
        elif arguments.flag("exited-row-decay", 5):
            look.decay_seconds = _seconds(arguments.value("a time"))
        elif arguments.flag("debug", 3):
            warn("-debug has no effect")
        elif name := next(filter(arguments.flag, look.switches), None):
            look.switches[name] = True
        elif name := next((each for each in look.switches if arguments.flag(f"no-{each}", 5)), None):
            look.switches[name] = False
        else:
            return False
        return True


def _cluster(word: str) -> int:
    if not (number := as_job_id(word)) or "." in number:
        raise KunturError(f"{word[:80]!r} is not a cluster", remedy="Write a whole cluster, as in 12.")
    return int(number)


def _condition(text: str) -> Condition:
    found = re.fullmatch(rf"(all|any|none),({'|'.join(_STATES)})(?:,([0-9]{{1,3}}))?", text.lower())
    if not found or int(found[3] or 0) > 255:
        raise KunturError(
            f"-exit cannot take {text[:80]!r}",
            remedy="Write all, any or none; active, done, idle or held; and perhaps 0 to 255: any,held,1",
        )
    return Condition(found[1], found[2], int(found[3] or 0))


def _one_of(arguments: Arguments, *choices: str) -> str:
    if (word := arguments.value(" or ".join(choices))) not in choices:
        raise KunturError(f"{arguments.word} takes {' or '.join(choices)}, not {word[:80]!r}")
    return word


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdwMy]?)", text)):
        raise KunturError(
            f"{text[:80]!r} is not a time", remedy="Write a number and one of s m h d w M y, as in 5m."
        )
    return float(found[1]) * _UNITS[found[2]]
