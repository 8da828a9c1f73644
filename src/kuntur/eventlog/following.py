"""Wait for new events in some logs: woken by inotify, with a slow poll behind it for NFS."""

from __future__ import annotations

import select
import time

from kuntur.eventlog.reading import LogEntry, LogReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.eventlog.inotify import Inotify

POLL_SECONDS = 2.0
UNWATCHED_POLL_SECONDS = 0.1
_POLL_SECONDS_PER_LOG = 0.001  # so that polling very many logs stays a small share of a CPU
_BATCH = 10_000


class LogFollower:
    """Follows logs, which need not exist yet. It wakes at most once in `pause` seconds."""

    def __init__(
        self,
        *paths: str,
        pause: float = 0.005,
        poll_seconds: float = POLL_SECONDS,
        on_problem: Callable[[str], object] = lambda problem: None,
    ) -> None:
        self._on_problem = on_problem  # when a log that was read can no longer be
        self.readers: dict[str, LogReader] = {}
        self._pause = pause
        self._poll_seconds = poll_seconds
        self._inotify: Inotify | None = None
        self._watches: dict[int, set[str]] = {}
        self._unwatched: set[str] = set()
        self._changed: dict[str, None] = {}
        self._woken = self._next_watch = 0.0
        self._next_poll = time.monotonic() + poll_seconds
        for path in paths:
            self.add(path)

    def __enter__(self) -> LogFollower:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def add(self, path: str, offset: int = 0) -> None:
        if path not in self.readers:
            self.readers[path] = LogReader(path, offset)
            self._unwatched.add(path)
            self._changed[path] = None

    def wait(self, timeout: float | None = None) -> list[LogEntry]:
        """The next events, in each log's order; none only if `timeout` seconds pass first."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not (entries := self._read_changed()):
            self._sleep(deadline)
            if time.monotonic() >= deadline:
                return self._read_changed()
        return entries

    def caught_up(self) -> bool:
        """Whether every log has been read to its end since it was last seen to change."""
        return not self._changed

    def _read_changed(self) -> list[LogEntry]:
        entries: list[LogEntry] = []
        for path in list(self._changed):
            reader = self.readers[path]
            known = reader.problem
            while more := reader.read():
                entries += more
                if len(entries) >= _BATCH:
                    return entries
            del self._changed[path]
            if reader.problem and not known:
                self._on_problem(reader.problem)
        return entries

    def _sleep(self, deadline: float) -> None:
        now = time.monotonic()
        if self._unwatched and now >= self._next_watch:
            self._watch(now)
            return
        if (rest := min(self._woken + self._pause, deadline) - now) > 0:
            time.sleep(rest)
        until = min(deadline, self._next_poll, self._next_watch if self._unwatched else deadline)
        poll = select.poll()
        if self._inotify:
            poll.register(self._inotify.descriptor, select.POLLIN)
        if poll.poll(max(until - time.monotonic(), 0) * 1000):
            self._take_changes()
        self._woken = time.monotonic()
        if self._woken >= self._next_poll:
            self._changed.update(dict.fromkeys(self.readers))
            self._next_poll = self._woken + max(self._poll_seconds, len(self.readers) * _POLL_SECONDS_PER_LOG)

    def _watch(self, now: float) -> None:
        # Each is read once more after its watch is set, so nothing falls between the two.
        self._changed.update(dict.fromkeys(self._unwatched))
        if self._inotify is None:
            try:
                from kuntur.eventlog.inotify import Inotify

                self._inotify = Inotify()
            except (ImportError, OSError):
                pass
        for path in list(self._unwatched):
            if self._inotify and (number := self._inotify.watch(path)) is not None:
                self._watches.setdefault(number, set()).add(path)
                self._unwatched.remove(path)
        if self._unwatched:
            self._next_watch = now + max(UNWATCHED_POLL_SECONDS, len(self._unwatched) * _POLL_SECONDS_PER_LOG)

    def _take_changes(self) -> None:
        from kuntur.eventlog.inotify import OVERFLOW

        assert self._inotify
        for number, replaced in self._inotify.changes().items():
            paths = self.readers if number == OVERFLOW else self._watches.get(number, ())
            self._changed.update(dict.fromkeys(paths))
            if replaced:
                self._unwatched |= self._watches.pop(number, set())
