"""condor_fetchlog: print a daemon's log from any machine of the pool."""

from __future__ import annotations

import sys
from binascii import a2b_base64

from kuntur import CONDOR_VERSION
from kuntur.cli.command import Arguments, command
from kuntur.cli.targets import Targets, daemon_flag
from kuntur.config import load_config
from kuntur.errors import KunturError

USAGE = """
Usage: condor_fetchlog [flags] MACHINE LOG[.EXTENSION]

Print the file that the knob LOG_LOG names on that machine. LOG is MASTER, COLLECTOR, NEGOTIATOR,
NEGOTIATOR_MATCH, SCHEDD, SHADOW, SHADOW_STATS, STARTD, STARTER, or a level's, as in SCHEDD_SECURITY.
An extension picks a rotated file, as in SCHEDD.old. It takes ADMINISTRATOR access.

  -startd, -schedd, -collector, -negotiator   MACHINE is the name of such a daemon, not of a master
  -pool HOST[:PORT]                           in that collector's pool
"""


@command(USAGE)
def main(arguments: Arguments) -> int:
    targets, about, words = Targets(), "", []
    while arguments.advance():
        if not arguments.is_flag:
            words.append(arguments.word)
        elif arguments.flag("version", 2):
            print(CONDOR_VERSION)
            return 0
        elif arguments.flag("pool"):
            targets.pool = arguments.value("the address of a collector")
        elif not (about := daemon_flag(arguments)):
            raise arguments.unknown(["debug", "kbdd", "view_collector"])
    if len(words) != 2:
        raise KunturError("name a machine and a log", remedy="For example: condor_fetchlog node7 STARTD")
    master = targets.named(load_config(), "MASTER", words[0], about)
    piece = master.call("fetch_log", name=words[1])
    offset, end = 0, piece["size"]  # a busy log would otherwise never end
    while data := a2b_base64(piece["data"]):
        offset += sys.stdout.buffer.write(data)
        if offset >= end:
            break
        piece = master.call("fetch_log", name=words[1], offset=offset, inode=piece["inode"])
    return 0
