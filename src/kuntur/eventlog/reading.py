"""Read a log that is still being written, a piece at a time."""

from __future__ import annotations

import os
import stat
import time

from kuntur.errors import KunturError
from kuntur.eventlog.events import MAX_EVENT_BYTES, SEPARATOR, Event

_WITH_REASON = (
    Event.SHADOW_EXCEPTION,
    Event.ABORT,
    Event.HOLD,
    Event.RELEASE,
    Event.REMOTE_ERROR,
    Event.DISCONNECT,
    Event.RECONNECT_FAILED,
)


class LogEntry:
    """One event. `code` compares equal to an Event, and may be one that only HTCondor writes.

    `text` lacks the closing dots. The rest is taken from it when asked for.
    """

    __slots__ = ("cluster", "code", "proc", "subproc", "text")

    def __init__(self, text: str) -> None:
        """Raises ValueError unless `text` opens like an event."""
        if text[3:5] != " (" or not text[:3].isdigit():
            raise ValueError(text[:20])
        cluster, proc, subproc = text[5 : text.index(")", 5, 50)].split(".")
        self.code = int(text[:3])
        self.cluster = int(cluster)
        self.proc = int(proc)
        self.subproc = int(subproc)
        self.text = text

    @property
    def body(self) -> str:
        """What follows the time stamp."""
        return "".join(self.text.split(" ", 4)[4:])

    @property
    def when(self) -> float | None:
        """Seconds since the epoch. An old-style stamp, which has no year, is taken to be of this year."""
        try:
            date, clock = self.text.split(" ", 4)[2:4]
            days = [int(field) for field in date.replace("/", "-").split("-")]
            year, month, day = days if len(days) == 3 else (time.localtime().tm_year, *days)
            hour, minute, second = map(int, clock[:8].split(":"))
            if clock.endswith("Z"):
                from calendar import timegm

                return timegm((year, month, day, hour, minute, second))
            return time.mktime((year, month, day, hour, minute, second, 0, 0, -1))
        except (ValueError, OverflowError):
            return None

    @property
    def exit_code(self) -> int | None:
        return self._outcome("\n\t(1) Normal termination (return value ")

    @property
    def exit_signal(self) -> int | None:
        return self._outcome("\n\t(0) Abnormal termination (signal ")

    @property
    def node(self) -> str | None:
        """The DAG node that a SUBMIT, CLUSTER_SUBMIT, POST_SCRIPT or PRE_SKIP event names."""
        return self._line_after("\n    DAG Node: ")

    @property
    def host(self) -> str | None:
        return self.text.partition("\n")[0].partition(" host: ")[2] or None

    @property
    def reason(self) -> str | None:
        if self.code == Event.EVICT:
            return self._line_after("\n\tReason: ")
        return ((self._line_after("\n") or "").strip() or None) if self.code in _WITH_REASON else None

    def _line_after(self, opening: str) -> str | None:
        _, found, rest = self.text.partition(opening)
        return rest.partition("\n")[0] if found else None

    def _outcome(self, opening: str) -> int | None:
        # Any other event might merely quote these words in its reason.
        if self.code not in (Event.TERMINATE, Event.EVICT, Event.POST_SCRIPT):
            return None
        try:
            return int((self._line_after(opening) or "").partition(")")[0])
        except ValueError:
            return None


class LogReader:
    """`offset` is the end of the last whole event read, and `skipped` counts pieces that were no event.

    Once a log has been read, a folder that is closed or missing is waited out, and `problem` says so.
    """

    def __init__(self, path: str, offset: int = 0) -> None:
        self.path = path
        self.offset = offset
        self.skipped = 0
        self.problem = ""
        self._inode: int | None = None

    def read(self) -> list[LogEntry]:
        """The next whole events, up to a MiB of them; none if the log has no more, or is not there yet."""
        while data := self._next_bytes():
            end = data.rfind(SEPARATOR)
            if end < 0:
                if len(data) < MAX_EVENT_BYTES:
                    break
                self.offset += len(data) - len(SEPARATOR)
                self.skipped += 1
                continue
            self.offset += end + len(SEPARATOR)
            texts = data[:end].decode(errors="surrogateescape").split(SEPARATOR.decode())
            if entries := [entry for text in texts if (entry := self._entry(text))]:
                return entries
        return []

    def _entry(self, text: str) -> LogEntry | None:
        try:
            return LogEntry(text)
        except ValueError:
            self.skipped += 1
        # Something else may have been written to the file just before the event.
        start = 0
        while start := text.find("\n", start) + 1:
            try:
                entry = LogEntry(text[start : start + 50])
            except ValueError:
                continue
            entry.text = text[start:]
            return entry
        return None

    def _is_deleted(self) -> bool:
        return os.path.isdir(os.path.dirname(self.path) or ".") and not os.path.exists(self.path)

    def _next_bytes(self) -> bytes:
        # Opened afresh each time: that is when NFS shows new data, and the log may have been replaced.
        self.problem = ""
        try:
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            if self._inode is not None and not (is_missing and self._is_deleted()):
                self.problem = f"cannot read {self.path}: {error.strerror}"
            if is_missing or self.problem:
                return b""
            raise KunturError(
                f"cannot read this log: {error.strerror}", file=self.path, remedy="Check its permissions."
            ) from error
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise KunturError(
                    "this is not a regular file", file=self.path, remedy="Name the `log` of a submit file."
                )
            if status.st_size < self.offset or self._inode not in (None, status.st_ino):
                self.offset = 0
            self._inode = status.st_ino
            data = os.pread(descriptor, min(status.st_size - self.offset, MAX_EVENT_BYTES), self.offset)
        finally:
            os.close(descriptor)
        if not self.offset and data.startswith((b"<c>", b"<?xml", b"{")):
            raise KunturError(
                "Kuntur does not read logs in XML or JSON",
                file=self.path,
                remedy="Use the usual text format.",
            )
        return data
