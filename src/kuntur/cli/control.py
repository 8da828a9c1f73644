"""condor_on, condor_off, condor_restart, condor_reconfig, condor_vacate and condor_reschedule."""

from __future__ import annotations

import sys

from kuntur import CONDOR_VERSION
from kuntur.cli import targets
from kuntur.cli.command import Arguments, command, warn
from kuntur.cli.targets import Target, Targets, ask_each
from kuntur.config import load_config
from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_DAEMON = "  -daemon NAME        only that daemon; also -master, -startd, -schedd, -collector, -negotiator"
_HASTE = """
  -graceful           jobs are asked to leave, and those that can store a checkpoint (the default)
  -fast               a startd kills its jobs; a schedd leaves its jobs running, for the next one
  -peaceful           jobs finish first, however long they take
""".strip("\n")
_SHUTDOWN_FLAGS = {"graceful": 1, "fast": 1, "peaceful": 2, "force-graceful": 2}
_NOT_AT_SHUTDOWN = ("exec", "drain", "reason", "request-id", "check", "start", "deadline")


def _usage(name: str, summary: str, *flags: str) -> str:
    lines = "".join(f"{line}\n" for line in flags)
    return f"Usage: condor_{name} [flags] [NAME...]\n\n{summary}\n\n{lines}{targets.USAGE}"


class _Order:
    def __init__(self, arguments: Arguments, *, daemons: bool = True, hastes: tuple[str, ...] = ()) -> None:
        self.targets = Targets()
        self.daemon = ""
        self.how = "graceful"
        while arguments.advance():
            if arguments.flag("version"):
                print(CONDOR_VERSION)
                raise SystemExit(0)
            if how := next((name for name in hastes if arguments.flag(name, _SHUTDOWN_FLAGS[name])), ""):
                self.how = how.removeprefix("force-")
            elif daemons and (arguments.flag("daemon", 2) or arguments.flag("subsystem", 2)):
                self._choose(arguments.value("a daemon, such as startd").upper())
            elif daemons and arguments.word != "-start" and (daemon := targets.daemon_flag(arguments)):
                self._choose(daemon)
            elif not self.targets.take(arguments):
                raise arguments.unknown((*targets.UNSUPPORTED, *_NOT_AT_SHUTDOWN))

    def _choose(self, daemon: str) -> None:
        if self.daemon not in ("", daemon):
            raise KunturError("only one daemon can be named", remedy="Give an order for each.")
        self.daemon = daemon

    def send(self, title: str, found: list[Target], ask: Callable[[Target], Any], about: str = "") -> int:
        """`title` is HTCondor's name for the order, and `ask` gives the problems that it met, if any."""
        failures = self.targets.unknown
        subject = f' for "{about.lower()}"' if about else ""
        for target, outcome in ask_each(found, ask):
            if isinstance(outcome, KunturError):
                print(f"ERROR: Can't send {title} command to {target}: {outcome}", file=sys.stderr)
                failures += 1
            else:
                print(f'Sent "{title}" command{subject} to {target}', flush=True)
                failures += _report_reconfig(target, outcome) if title == "Reconfig" else 0
        return 1 if failures else 0

    def send_to_masters(self, title: str, operation: str, about: str = "") -> int:
        config = load_config()
        masters = self.targets.find(config, "MASTER", self.daemon)
        central = []
        if len(masters) > 1 and operation != "turn_on":
            # The orders pass through the collector, so its own master hears last.
            central = [master for master, reply in ask_each(masters, _runs_collector) if reply is True]

        def ask(master: Target) -> Any:
            return master.call(operation, daemon=self.daemon, how=self.how)

        status = self.send(title, [master for master in masters if master not in central], ask, about)
        return max(status, self.send(title, central, ask, about))

    @property
    def suffix(self) -> str:
        return {"fast": "-Fast", "peaceful": "-Peacefully"}.get(self.how, "")


def _runs_collector(master: Target) -> bool:
    return any(daemon["name"] == "COLLECTOR" for daemon in master.call("daemons")["daemons"])


@command(_usage("on", "Start the daemons that condor_off stopped.", _DAEMON))
def on(arguments: Arguments) -> int:
    order = _Order(arguments)
    if order.daemon == "MASTER":
        raise KunturError("condor_on cannot start a master", remedy="Run condor_master on that machine.")
    title = "Spawn-Daemon" if order.daemon else "Spawn-All-Daemons"
    return order.send_to_masters(title, "turn_on", order.daemon)


@command(_usage("off", "Stop every daemon but the master; with -master, that too.", _HASTE, _DAEMON))
def off(arguments: Arguments) -> int:
    order = _Order(arguments, hastes=tuple(_SHUTDOWN_FLAGS))
    title = "Kill-Daemon" if order.daemon else "Kill-All-Daemons"
    return order.send_to_masters(title + order.suffix, "turn_off", order.daemon)


@command(_usage("restart", "Stop the master and its daemons, and start them again.", _HASTE, _DAEMON))
def restart(arguments: Arguments) -> int:
    order = _Order(arguments, hastes=tuple(_SHUTDOWN_FLAGS))
    return order.send_to_masters("Restart" + order.suffix, "restart", order.daemon)


@command(_usage("reconfig", "Have the master and its daemons read the configuration again.", _DAEMON))
def reconfig(arguments: Arguments) -> int:
    order = _Order(arguments)
    subsystem = order.daemon or "MASTER"
    if subsystem not in targets.KINDS and (
        order.targets.names or order.targets.constraint or order.targets.pool
    ):
        raise KunturError(
            f"the collector lists no daemon of the kind {subsystem}",
            remedy="Leave out -daemon, and the master has all of its daemons read the configuration.",
        )
    try:
        config = load_config()
    except KunturError as error:
        error.remedy = f"{error.remedy or ''}\nThe daemons keep their old configuration.".lstrip()
        raise
    return order.send("Reconfig", order.targets.find(config, subsystem), lambda t: t.call("reconfig"))


def _report_reconfig(target: Target, outcomes: dict[str, Any]) -> int:
    """Tell what needs a restart, and return how many daemons kept their old configuration."""
    place = f" on {target.name}" if target.name else ""
    if knobs := sorted({knob for outcome in outcomes.values() for knob in outcome["needs_restart"]}):
        warn(f"these changes{place} take effect only after condor_restart: {', '.join(knobs)}")
    refusals = {name: outcome["problem"] for name, outcome in outcomes.items() if outcome["problem"]}
    for name, problem in refusals.items():
        who = "every daemon" if name == "MASTER" else f"the {name.lower()}"
        print(f"ERROR: {who}{place} keeps its old configuration: {problem}", file=sys.stderr)
    return len(refusals)


_VACATE = """
  -graceful           ask the jobs to leave; those that can store a checkpoint (the default)
  -fast               kill them
""".strip("\n")


@command(_usage("vacate", "Send the jobs of a machine or a slot back to their queues.", _VACATE))
def vacate(arguments: Arguments) -> int:
    order = _Order(arguments, daemons=False, hastes=("graceful", "fast"))
    found = order.targets.find(load_config(), "STARTD")
    how = "fast" if order.how == "fast" else "quick"  # which, as a drain's, leaves out the retirement time
    title = "Vacate-Claim" if found and all(target.slot for target in found) else "Vacate-All-Claims"
    return order.send(title + order.suffix, found, lambda t: t.call("vacate", slot=t.slot, how=how))


@command(_usage("reschedule", "Have a schedd tell the negotiator again what its jobs need."))
def reschedule(arguments: Arguments) -> int:
    order = _Order(arguments, daemons=False)
    return order.send(
        "Reschedule", order.targets.find(load_config(), "SCHEDD"), lambda t: t.call("reschedule")
    )
