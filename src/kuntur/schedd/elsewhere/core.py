"""The part of the schedd's core for jobs that run elsewhere. With none, a turn costs it a few tests."""

from __future__ import annotations

from collections.abc import Callable

from kuntur.classad import AdText
from kuntur.config import Config
from kuntur.daemon.clock import Now
from kuntur.schedd.elsewhere import grid
from kuntur.schedd.elsewhere.flock import Flock
from kuntur.schedd.elsewhere.mirror import Mirror
from kuntur.schedd.elsewhere.routing import Routing
from kuntur.schedd.model import Job, Run
from kuntur.wire.address import split_address

MAX_POOLS = 100


class Elsewhere:
    def __init__(
        self, config: Config, mirror: Mirror, key: bytes, queue_copy: Callable[[Job, AdText, Now], Job]
    ) -> None:
        self._mirror, self._queue = mirror, mirror.queue
        self.grid = grid.Grid(mirror, config, key)
        self.routing = Routing(mirror, self.grid, queue_copy)
        self.flock = Flock(mirror.classes)
        self.reconfigure(config)

    def reconfigure(self, config: Config) -> None:
        pools = flock_pools(config)
        self.grid.reconfigure(config)
        self.flock.reconfigure(pools)

    def recover(self, job: Job, run: Run) -> None:
        self._mirror.await_word(job)
        (self.grid if run.delegate == grid.DELEGATE else self.routing).recover(job, run)

    def follow(self, now: Now) -> None:
        """Carry the changes of watched jobs through. It comes before any commit, which so holds both."""
        queue = self._queue
        while queue.stirred:
            job, _ = queue.stirred.popitem()
            self.routing.on_change(job, now)
            if job.run and job.run.delegate == grid.DELEGATE:
                self.grid.on_change(job)
            elif not (job.run and job.run.delegate):
                self.grid.forget(job)
                if not self.routing.follows(job):
                    queue.watched.discard(job)

    def advance(self, now: Now, taking_jobs: bool) -> None:
        self.follow(now)
        self.grid.advance(now, taking_jobs)
        self.follow(now)


def flock_pools(config: Config) -> list[str]:
    pools = [
        pool for pool in config.get_list("FLOCK_TO") if pool not in config.get_list("COLLECTOR_HOST")[:1]
    ]
    if len(pools) > MAX_POOLS:
        raise config.error("FLOCK_TO", f"it lists over {MAX_POOLS} pools", "List fewer.")
    for pool in pools:
        split_address(pool)
    return list(dict.fromkeys(pools))
