"""Append events to a log so that, crash or no crash, each is in it once and whole."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import time

from kuntur.durable import sync_folder
from kuntur.eventlog.events import MAX_EVENT_BYTES, SEPARATOR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

LOCK_SECONDS = 2.0
_FLAGS = os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY


def append_events(
    path: str, texts: Iterable[str], *, check_from: int | None = None, fsync: bool = True, umask: int = 0
) -> int:
    """Append whole events, and return the offset of the log's end. Raises OSError.

    After a crash, `check_from` is an offset that the log had reached before these events could have been
    written. Those that lie beyond it already are not written again, and a torn one is completed.
    `umask` applies on top of the process's.
    """
    data = "".join(texts).encode(errors="replace")
    try:
        descriptor, readable = os.open(path, os.O_RDWR | _FLAGS, 0o666 & ~umask), True
    except PermissionError:
        descriptor, readable = os.open(path, os.O_WRONLY | _FLAGS, 0o666 & ~umask), False
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            if os.path.samestat(status, os.stat(os.devnull)):
                return 0
            raise OSError(errno.EINVAL, "A job event log must be a regular file", path)
        locked = _lock(descriptor)
        size = os.lseek(descriptor, 0, os.SEEK_END)
        if size and readable:
            data = _left_to_write(descriptor, size, data, check_from)
        end = _write(descriptor, data, size if locked else None)
        if fsync:
            os.fdatasync(descriptor)
            if not size or check_from is not None:
                _flush_folder(path)
        return end
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    """Any reader can take the lock and keep it. Appends are atomic anyway, so in the end go on without."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.002)
        except OSError:
            return False
        else:
            return True


def _left_to_write(descriptor: int, size: int, data: bytes, check_from: int | None) -> bytes:
    if check_from is not None:
        # A log shorter than the offset is a new one, all of which may be ours.
        written, tail = _find_written(descriptor, check_from if check_from <= size else 0, size, data)
        data = data[written:]
        if tail and data.startswith(tail):
            return data[len(tail) :]
    last = os.pread(descriptor, len(SEPARATOR), max(size - len(SEPARATOR), 0))
    if not data or last == SEPARATOR:
        return data
    # Close what another writer left open, or readers would take our first event for part of it.
    return (SEPARATOR[1:] if last.endswith(b"\n") else SEPARATOR) + data


def _find_written(descriptor: int, offset: int, size: int, data: bytes) -> tuple[int, bytes]:
    """How much of `data` the log holds as whole events, in order; and what follows its last whole event."""
    written = 0
    tail = b""
    while offset < size and written < len(data) and (chunk := os.pread(descriptor, MAX_EVENT_BYTES, offset)):
        offset += len(chunk)
        *events, tail = (tail[-MAX_EVENT_BYTES:] + chunk).split(SEPARATOR)
        for event in events:
            whole = event.removeprefix(SEPARATOR[1:]) + SEPARATOR
            if data.startswith(whole, written):
                written += len(whole)
    return written, tail.removeprefix(SEPARATOR[1:])


def _write(descriptor: int, data: bytes, undo_to: int | None) -> int:
    rest = memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    except OSError:
        # On a full disk, keep the events that fitted, which a reader may have seen, and drop the torn one.
        if undo_to is not None:
            last = data.rfind(SEPARATOR, 0, len(data) - len(rest))
            try:
                os.ftruncate(descriptor, undo_to + (last + len(SEPARATOR) if last >= 0 else 0))
            except OSError:
                pass
        raise
    return os.lseek(descriptor, 0, os.SEEK_CUR)


def _flush_folder(path: str) -> None:
    """The events are written, so a failure here must not have them written again."""
    try:
        sync_folder(os.path.dirname(path))
    except OSError:
        pass
