"""condor_rm, condor_hold, condor_release, condor_vacate_job, condor_suspend and condor_continue."""

from __future__ import annotations

import sys

from kuntur.cli.command import Arguments, command
from kuntur.cli.selection import PLACE_USAGE, Place, all_of, as_job_id, parse_typed
from kuntur.cli.version import take_common
from kuntur.config import load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# For each of the schedd's actions, the words of HTCondor's messages, which scripts look for:
# the verb, the outcome, and what is said of a job in the wrong state and of one that is there already.
_WORDS = {
    "remove": ("remove", "marked for removal", "already completed", "already marked for removal"),
    "remove-force": (
        "remove",
        "removed locally (remote state unknown)",
        "not in `X' state to be forcibly removed",
        "already marked for forced removal",
    ),
    "hold": ("hold", "held", "is completed or removed, and cannot be held", "already held"),
    "release": ("release", "released", "not held to be released", "not held to be released"),
    "vacate": ("vacate", "vacated", "not running to be vacated", "already being vacated"),
    "vacate-fast": ("fast-vacate", "fast-vacated", "not running to be fast-vacated", "already being vacated"),
    "suspend": ("suspend", "suspended", "not running to be suspended", "already suspended"),
    "continue": ("continue", "continued", "not running to be continued", "already running"),
}
_REASON_USAGE = "\n  -reason TEXT            why, for the job's ad and its log"


class Target:
    """One argument's jobs: how the schedd is asked for them, and how a message names them."""

    def __init__(self, words: str, *, job: str = "", **selection: Any) -> None:
        self.words = words
        self.job = job
        self.selection = selection

    @classmethod
    def of(cls, word: str) -> Target:
        job = as_job_id(word)
        if job is None:
            return cls(f' of user "{word}"', owners=[word])
        return cls(f" in cluster {job}", job=job if "." in job else "", ids=[job])

    @classmethod
    def narrowed(cls, targets: list[Target], typed: list[str]) -> Target:
        """The jobs of any target for which all the constraints hold, as condor_q lists them."""
        among = " or".join(f" {each.job}" if each.job else each.words for each in targets)
        return cls(
            f"{among} matching constraint ({all_of(typed)})",
            ids=[job for each in targets for job in each.selection.get("ids", ())],
            owners=[owner for each in targets for owner in each.selection.get("owners", ())],
            constraint=all_of([parse_typed(text).text for text in typed]),
        )


class Options:
    def __init__(self, arguments: Arguments, tool: str, action: str) -> None:
        self.action = action
        self.place = Place()
        self.targets: list[Target] = []
        self.constraints: list[str] = []
        self.reason = f"via {tool}"
        self.subcode = 0
        self.totals = False
        while arguments.advance():
            if not (self._take_target(arguments) or self._take(arguments) or take_common(arguments)):
                raise arguments.unknown(["long"])
        if not self.targets and not self.constraints:
            raise KunturError(
                "You did not specify any jobs",
                remedy="Give job ids, clusters, users, -constraint EXPR or -all.",
            )
        if len(self.targets) + len(self.constraints) > 1 and any(
            not target.selection for target in self.targets
        ):
            raise KunturError(
                "-all cannot be used with other jobs or constraints", remedy="Give one or the other."
            )
        if self.constraints:
            self.targets = [Target.narrowed(self.targets, self.constraints)]

    def _take_target(self, arguments: Arguments) -> bool:
        if not arguments.is_flag:
            self.targets.append(Target.of(arguments.word))
        elif arguments.flag("constraint"):
            self.constraints.append(arguments.value("an expression"))
        elif arguments.flag("all"):
            self.targets.append(Target(""))
        else:
            return False
        return True

    def _take(self, arguments: Arguments) -> bool:
        if self.action.startswith("remove") and arguments.flag("forcex"):
            self.action = "remove-force"
        elif self.action.startswith("vacate") and arguments.flag("fast"):
            self.action = "vacate-fast"
        elif self.action == "hold" and arguments.flag("subcode"):
            self.subcode = arguments.integer("a number")
        elif arguments.flag("reason"):
            self.reason = arguments.value("a text")
        elif arguments.flag("totals"):
            self.totals = True
        else:
            return self.place.take(arguments)
        return True


def _act(options: Options) -> int:
    schedd = options.place.schedd(load_config())
    results = []
    try:
        for target in options.targets:
            counts = schedd.act(
                options.action, **target.selection, reason=options.reason, subcode=options.subcode
            )
            results.append((target, counts))
    finally:  # printed last, so that a reader who leaves early does not cut the work short
        for target, counts in results:
            if options.totals:
                print(_totals(counts))
            if counts["done"]:
                print(success(options.action, target))
            else:
                sys.stdout.flush()
                print(f"\n{failure(options.action, target, counts)}", file=sys.stderr)
    return 0 if all(counts["done"] for _, counts in results) else 1


def success(action: str, target: Target) -> str:
    outcome = _WORDS[action][1]
    return f"Job {target.job} {outcome}" if target.job else f"All jobs{target.words} have been {outcome}"


def failure(action: str, target: Target, counts: dict[str, int]) -> str:
    verb, _, wrong_status, already = _WORDS[action]
    if target.job and counts["denied"]:
        return f"Permission denied to {verb} job {target.job}\nOnly its owner or a queue superuser may."
    if target.job:
        cause = already if counts["already"] else wrong_status if counts["wrong_status"] else "not found"
        return f"Job {target.job} {cause}"
    causes = {"already": already, "wrong_status": wrong_status, "denied": "of other users"}
    found = "; ".join(f"{counts[key]} {cause}" for key, cause in causes.items() if counts[key])
    detail = f"Of the jobs selected: {found}." if found else "No such job is in the queue."
    return f"Couldn't find/{verb} all jobs{target.words}\n{detail}"


def _totals(counts: dict[str, int]) -> str:
    return (
        f"{counts['done']} Succeeded, 0 Failed, {int(not any(counts.values()))} Not Found, "
        f"{counts['wrong_status']} Bad Status, {counts['already']} Already Done, "
        f"{counts['denied']} Permission Denied"
    )


def _tool(name: str, action: str, purpose: str, own_flags: str = "") -> Callable[[], int]:
    usage = f"""
Usage: {name} [FLAG]... (CLUSTER | CLUSTER.PROC | USER | -constraint EXPR)... | -all

{purpose}
The status is 1 if an id or a user changed no job; with -constraint, if no job changed at all.

  -constraint EXPR        only the jobs for which EXPR is true
  -all                    all your jobs; for a queue superuser, everybody's{own_flags}
  -totals                 also count the jobs by how they fared
{PLACE_USAGE}
  -addr HOST:PORT         the schedd at that address
"""
    return command(usage)(lambda arguments: _act(Options(arguments, name, action)))


remove = _tool(
    "condor_rm",
    "remove",
    "Remove jobs from the queue, and stop those that are running.",
    _REASON_USAGE + "\n  -forcex                 drop removed jobs now, without waiting for their machines",
)
hold = _tool(
    "condor_hold",
    "hold",
    "Stop jobs, and keep them in the queue until condor_release.",
    _REASON_USAGE + "\n  -subcode N              the value of HoldReasonSubCode",
)
release = _tool("condor_release", "release", "Let held jobs run again.", _REASON_USAGE)
vacate_job = _tool(
    "condor_vacate_job",
    "vacate",
    "Take running jobs off their machines. They stay in the queue, and run again.",
    "\n  -fast                   kill them at once, with no time to save their work",
)
suspend = _tool("condor_suspend", "suspend", "Pause running jobs where they are, until condor_continue.")
resume = _tool("condor_continue", "continue", "Let suspended jobs go on.")
