"""kuntur down"""

from __future__ import annotations

from kuntur.cli.command import Arguments
from kuntur.cli.local_pool import LocalPool
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status

USAGE = """
Usage: kuntur down [--fast | --peaceful]

Stop this machine's daemons. Running jobs are asked to leave, and stay in the queue for the next start.

    --fast       kill running jobs at once
    --peaceful   let running jobs finish first
"""
QUIET_SECONDS = 3.0


def run(arguments: Arguments) -> int:
    how = "graceful"
    while arguments.advance():
        if not (chosen := [name for name in ("fast", "peaceful", "graceful") if arguments.flag(name, 2)]):
            raise arguments.unknown()
        how = chosen[0]
    pool = LocalPool(load_config())
    if not pool.state():
        print("No pool is running.")
        return 0
    waiting = _unfinished_jobs(pool.config)
    if not pool.stop(how, QUIET_SECONDS) and pool.state():
        print("Waiting for running jobs to end. To kill them: kuntur down --fast", flush=True)
        pool.stop(how)
    kept = (
        f" {waiting} job(s) stay in the queue for the next `kuntur up`."
        if waiting and how != "peaceful"
        else ""
    )
    print(f"The pool is down.{kept}")
    return 0


def _unfinished_jobs(config: Config) -> int:
    try:
        schedd = Schedd(config)
        schedd.endpoint.timeout = QUIET_SECONDS
        counts = schedd.summary()["all"]
    except KunturError:
        return 0
    return int(sum(counts) - counts[Status.COMPLETED] - counts[Status.REMOVED])
