"""Sharing the event loop between a long piece of work and everything else."""

from __future__ import annotations

import asyncio
import time

SLICE_SECONDS = 0.005
COSTLY_SECONDS = 0.1


class Pacer:
    """Lets the event loop run whenever a long piece of work has had its slice."""

    def __init__(self) -> None:
        self._begin_slice()

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._until

    async def breathe(self) -> None:
        """A request needs many turns of the loop, so after a step that ran away, one turn is too little."""
        if self.is_due:
            ran_away = time.thread_time() - self._cpu > COSTLY_SECONDS
            await asyncio.sleep(COSTLY_SECONDS if ran_away else 0)
            self._begin_slice()

    def _begin_slice(self) -> None:
        self._until, self._cpu = time.monotonic() + SLICE_SECONDS, time.thread_time()
