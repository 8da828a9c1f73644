"""Sleeping until the nodes log grows, a script ends or a signal comes."""

from __future__ import annotations

import os
import select
import signal

from kuntur.eventlog.following import POLL_SECONDS, UNWATCHED_POLL_SECONDS
from kuntur.eventlog.inotify import Inotify

REMOVAL = signal.SIGUSR1


class Waker:
    """Make it before anything slow, since the signal of a removal would otherwise kill the process."""

    def __init__(self) -> None:
        self.is_removed = False
        self._signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll = select.poll()
        self._poll.register(self._signals, select.POLLIN)
        self._inotify: Inotify | None = None
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(REMOVAL, self._on_removal)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def watch(self, path: str) -> None:
        try:
            inotify = Inotify()
        except OSError:
            return
        if inotify.watch(path) is not None:
            self._inotify = inotify
            self._poll.register(inotify.descriptor, select.POLLIN)

    def sleep(self, seconds: float) -> None:
        """Never for long: the halt file has no watch, and a network disk may report no change."""
        longest = POLL_SECONDS if self._inotify else UNWATCHED_POLL_SECONDS
        for descriptor, _ in self._poll.poll(max(0.0, min(seconds, longest)) * 1000):
            os.read(descriptor, 1 << 16)

    def _on_removal(self, *_: object) -> None:
        self.is_removed = True
