"""condor_drain: empty a machine, and keep it empty."""

from __future__ import annotations

from kuntur.cli.command import Arguments, command
from kuntur.cli.selection import parse_typed
from kuntur.cli.targets import Targets
from kuntur.config import load_config
from kuntur.errors import KunturError

USAGE = """
Usage: condor_drain [flags] MACHINE

Have a machine take no new job, and let those that run leave. MACHINE is a host, a startd or any of its slots.

  -graceful               jobs get their retirement time, and then their time to leave (the default)
  -quick                  they get only their time to leave
  -fast                   they are killed
  -reason TEXT            shown as DrainReason
  -check EXPR             drain only if EXPR is true for every slot
  -resume-on-completion   take jobs again once the machine is empty
  -cancel                 end the drain; with -request-id ID, only that one
  -pool HOST[:PORT]       in that collector's pool
"""
_UNSUPPORTED = ("start", "exit-on-completion", "restart-on-completion", "reconfig-on-completion", "debug")


@command(USAGE)
def main(arguments: Arguments) -> int:
    targets, cancel, request_id = Targets(), False, ""
    drain: dict[str, object] = {}
    while arguments.advance():
        if not arguments.is_flag:
            targets.names.append(arguments.word)
        elif how := next((name for name in ("graceful", "quick", "fast") if arguments.flag(name)), ""):
            drain["how"] = how
        elif arguments.flag("reason", 3):
            drain["reason"] = arguments.value("some text")
        elif arguments.flag("check", 2):
            drain["check"] = parse_typed(arguments.value("an expression")).text
        elif arguments.flag("resume-on-completion", 4):
            drain["resume"] = True
        elif arguments.flag("cancel", 2):
            cancel = True
        elif arguments.flag("request-id", 3):
            request_id = arguments.value("the id of a drain")
        elif arguments.flag("pool"):
            targets.pool = arguments.value("the address of a collector")
        else:
            raise arguments.unknown(_UNSUPPORTED)
    if len(targets.names) != 1:
        raise KunturError("name one machine", remedy="See -help.")
    if drain if cancel else request_id:
        raise KunturError(
            "-request-id goes with -cancel, and a drain's own flags do not", remedy="See -help."
        )
    startd = targets.named(load_config(), "STARTD", targets.names[0])
    if cancel:
        startd.call("cancel_drain", request_id=request_id)
        print(f"Sent request to cancel draining on {startd.name}.")
    else:
        reply = startd.call("drain", **drain)
        print(f"Sent request to drain the startd {startd.name}.\n\tRequest id: {reply['request_id']}")
    return 0
