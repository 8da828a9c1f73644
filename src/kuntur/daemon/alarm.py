"""The one timer through which a shell wakes its core."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from kuntur.daemon.clock import now


class Alarm:
    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._handle: asyncio.TimerHandle | None = None
        self._due = 0.0

    def no_later_than(self, due: float | None) -> None:
        """Ring by the steady time `due`. An earlier ring that is already set stands."""
        if due is None or (self._handle and self._due <= due):
            return
        self.cancel()
        self._due = due
        # The loop counts in whole milliseconds, and would otherwise ring just short of the time.
        delay = max(0.0, due - now().steady) + 0.001
        self._handle = asyncio.get_running_loop().call_later(delay, self._fire)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
            self._handle = None

    def _fire(self) -> None:
        self._handle = None
        self._ring()
