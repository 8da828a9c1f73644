"""condor_version, and the flags that every tool takes."""

from __future__ import annotations

import os

from kuntur import CONDOR_VERSION
from kuntur.cli.command import Arguments, command, warn

USAGE = """
Usage: condor_version [-arch] [-opsys]

Print the version of HTCondor that Kuntur follows, Kuntur's own as the BuildID, and the platform.

  -arch    only the processor's architecture
  -opsys   only the operating system
"""


@command(USAGE)
def main(arguments: Arguments) -> int:
    lines = []
    while arguments.advance():
        if arguments.flag("arch"):
            lines.append(_architecture())
        elif arguments.flag("opsys"):
            lines.append(_system())
        else:
            raise arguments.unknown()
    print("\n".join(lines) or banner())
    return 0


def take_common(arguments: Arguments) -> bool:
    """Whether the current word was -debug. -version ends the command."""
    if arguments.flag("version"):
        print(banner(), flush=True)
        raise SystemExit(0)
    if not arguments.flag("debug", 2):
        return False
    warn("-debug has no effect: Kuntur's commands keep no debugging log")
    return True


def banner() -> str:
    return f"{CONDOR_VERSION}\n$CondorPlatform: {_architecture()}-{_system()} $"


def _architecture() -> str:
    machine = os.uname().machine
    return "X86_64" if machine == "x86_64" else machine


def _system() -> str:
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return "Linux"
    return "_".join(filter(None, [*release["NAME"].split()[:1], release.get("VERSION_ID", "")]))
