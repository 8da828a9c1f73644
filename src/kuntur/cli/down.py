"""kuntur down"""

from __future__ import annotations

from kuntur.cli.command import Arguments
from kuntur.cli.local_pool import LocalPool
from kuntur.client.schedd import Schedd
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.jobs.codes import Status

USAGE = """
Usage: kuntur down [--fast | --peaceful] [--pool [--dry-run]]

Stop this machine's daemons. Running jobs are asked to leave, and stay in the queue for the next start.

    --fast       kill running jobs at once
    --peaceful   let running jobs finish first
    --pool       stop every machine of the pool, in order: checkpoints, execution points,
                 access points, central manager
    --dry-run    only tell how much running work that would lose
"""
QUIET_SECONDS = 3.0


def run(arguments: Arguments) -> int:
    how, whole_pool, dry_run = "graceful", False, False
    while arguments.advance():
        if chosen := [name for name in ("fast", "peaceful", "graceful") if arguments.flag(name, 2)]:
            how = chosen[0]
        elif arguments.flag("pool", 2):
            whole_pool = True
        elif arguments.flag("dry-run", 3):
            dry_run = True
        else:
            raise arguments.unknown()
    if dry_run and not whole_pool:
        raise KunturError("--dry-run goes with --pool", remedy="Try: kuntur down --pool --dry-run")
    config = load_config()
    return _stop_pool(config, how, dry_run) if whole_pool else _stop_machine(LocalPool(config), how)


def _stop_pool(config: Config, how: str, dry_run: bool) -> int:
    from kuntur.cli.pool_shutdown import PoolShutdown

    shutdown = PoolShutdown(config, how)
    if dry_run:
        shutdown.rehearse()
    else:
        shutdown.perform()
        print("The pool is down. Its jobs stay in their queues.")
    return 0


def _stop_machine(pool: LocalPool, how: str) -> int:
    if not pool.is_up():
        print("No pool is running.")
        return 0
    waiting = _unfinished_jobs(pool.config)
    if not pool.stop(how, QUIET_SECONDS) and pool.is_up():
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
