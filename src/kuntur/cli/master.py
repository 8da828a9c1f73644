"""condor_master: run this machine's daemons."""

from __future__ import annotations

import os

from kuntur.cli.command import Arguments, command
from kuntur.cli.local_pool import LocalPool
from kuntur.config import load_config

USAGE = """
Usage: condor_master [-f] [-t] [-pidfile FILE]

Start the daemons of DAEMON_LIST, and restart any that dies or hangs.

    -f              stay in the foreground; without it, return once the daemons are up
    -t              log to standard error, and stay in the foreground
    -pidfile FILE   write the master's process id there

SIGHUP rereads the configuration. SIGTERM stops gracefully, and SIGQUIT fast.
"""


@command(USAGE)
def main(arguments: Arguments) -> int:
    foreground = to_terminal = False
    pid_file = None
    while arguments.advance():
        if arguments.flag("foreground"):
            foreground = True
        elif arguments.flag("background"):
            foreground = False
        elif arguments.flag("t"):
            to_terminal = True
        elif arguments.flag("pidfile", 2):
            pid_file = arguments.value("a file name")
        else:
            raise arguments.unknown(["kill", "local-name", "runfor", "sock", "dynamic", "append"])
    if not foreground and not to_terminal:
        _write_pid(pid_file, LocalPool(load_config()).start())
        return 0

    from kuntur.daemon.base import LOG_TO_TERMINAL_VARIABLE
    from kuntur.master import shell

    if to_terminal:
        os.environ[LOG_TO_TERMINAL_VARIABLE] = "1"
    if pid_file and not LocalPool(load_config()).state():  # a second master is refused, and leaves it alone
        _write_pid(pid_file, os.getpid())
    return shell.main()


def _write_pid(path: str | None, pid: int) -> None:
    if path:
        with open(path, "w") as file:
            print(pid, file=file)
