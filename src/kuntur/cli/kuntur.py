"""The `kuntur` command, under which all of Kuntur's own features live."""

from __future__ import annotations

from importlib import import_module

from kuntur import __version__
from kuntur.cli.command import Arguments, HelpWanted, command
from kuntur.errors import KunturError

# Each module has USAGE and run(arguments).
SUBCOMMANDS = {
    "run": ("run", "run a submit file or one command, and wait for the results"),
    "up": ("up", "start the pool, and keep it"),
    "status": ("pool_status", "show the daemons, machines and jobs"),
    "down": ("down", "stop the pool; its queue and history are kept"),
    "why": ("why", "say why a job waits, was held or failed, and what would help"),
    "top": ("top", "watch the pool in the terminal"),
    "web": ("web", "watch and steer the pool in a browser"),
    "report": ("report", "sum up a cluster's times and failures, and the requests that were enough"),
    "metrics": ("metrics", "print or serve the daemons' metrics for Prometheus"),
    "check": ("check", "look for mistakes in a submit file or the configuration"),
    "env": ("env", "print the variables that point HTCondor's own clients at the pool"),
    "invite": ("invite", "print a line with which another machine or user can join"),
    "join": ("join", "join a pool with such a line"),
    "glidein": ("glidein", "borrow machines from Slurm, HTCondor or another pool"),
    "bundle": ("bundle", "pack Kuntur for hosts that have only Python"),
    "service": ("service", "write a systemd unit that keeps the daemons up"),
    "doctor": ("doctor", "check this machine and its pool, and say what to mend"),
    "backup": ("backup", "copy the queue, history, priorities, keys and checkpoints into one file"),
    "restore": ("restore", "put such a copy in place"),
    "completion": ("completion", "print a script with which your shell completes these commands"),
}
USAGE = (
    "Usage: kuntur COMMAND [ARGUMENTS]\n\n"
    + "".join(f"    {name:<12}{summary}\n" for name, (_, summary) in SUBCOMMANDS.items())
    + "\nEach has --help. HTCondor's commands, such as condor_submit and condor_q, work on the same pool."
)


@command(USAGE)
def main(arguments: Arguments) -> int:
    if not arguments.advance() or arguments.word == "help":
        raise HelpWanted
    if arguments.flag("version") or arguments.word == "version":
        print(f"Kuntur {__version__}")
        return 0
    if arguments.is_flag:
        raise arguments.unknown()
    if arguments.word not in SUBCOMMANDS:
        raise KunturError(
            f"kuntur has no command {arguments.word!r}", remedy=f"It has {', '.join(SUBCOMMANDS)}."
        )
    module = import_module(f"kuntur.cli.{SUBCOMMANDS[arguments.word][0]}")
    try:
        return int(module.run(arguments))
    except HelpWanted:
        print(module.USAGE.strip("\n"))
        return 0
