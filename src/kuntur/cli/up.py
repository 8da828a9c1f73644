"""kuntur up"""

from __future__ import annotations

from kuntur.cli.command import Arguments, warn
from kuntur.cli.local_pool import LocalPool
from kuntur.cli.pool_status import describe
from kuntur.config import load_config
from kuntur.config.check import check_config

USAGE = """
Usage: kuntur up

Start this machine's daemons in the background, and keep them until `kuntur down`.
With no configuration they make your personal pool, which listens on loopback only.
"""


def run(arguments: Arguments) -> int:
    if arguments.advance():
        raise arguments.unknown()
    pool = LocalPool(load_config())
    for finding in check_config(pool.config):
        if finding.kind != "internal":
            warn(finding)
    pool.ensure()
    print("The pool is up." if pool.started_here else "The pool was already up.")
    return describe(pool)
