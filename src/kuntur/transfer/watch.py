"""Waiting that keeps the caller responsive."""

from __future__ import annotations

import select
import time
from collections.abc import Callable

ATTEND_SECONDS = 0.25


class Watch:
    """Calls `attend` when `descriptor` is readable, and now and then. It aborts a transfer by raising."""

    def __init__(self, descriptor: int | None = None, attend: Callable[[], None] = lambda: None) -> None:
        self._descriptor = descriptor
        self._attend = attend
        self._due = 0.0

    def detach(self) -> None:
        """In a forked child, the caller's business is not ours."""
        self._descriptor, self._attend = None, lambda: None

    def tick(self) -> None:
        """For loops that are busy rather than blocked."""
        now = time.monotonic()
        if now >= self._due:
            self._due = now + ATTEND_SECONDS
            self._attend()

    def sleep(self, seconds: float) -> None:
        self.wait(None, 0, seconds)

    def wait(self, descriptor: int | None, events: int, seconds: float) -> int:
        """The poll events that came, or 0 if the time ran out."""
        poller = select.poll()
        if descriptor is not None:
            poller.register(descriptor, events)
        if self._descriptor is not None:
            poller.register(self._descriptor, select.POLLIN)
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            ready = dict(poller.poll(min(left, ATTEND_SECONDS) * 1000))
            if self._descriptor in ready:
                self._attend()
            else:
                self.tick()
            if descriptor in ready:
                return ready[descriptor]
        return 0
