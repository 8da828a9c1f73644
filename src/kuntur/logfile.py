"""A log that several processes append to, and that is rotated when it reaches its size.

With one old file kept, that is NAME.old. With more, each is NAME.DATETTIME, with a count after it
where the time alone would not put it last.
"""

from __future__ import annotations

import fcntl
import os
import time

from kuntur.jobs.privacy import public_text

_STAMP_LENGTH = len("20260101T000000")


def encode(line: str) -> bytes:
    """A user's text keeps its secrets, cannot pass for a line of the daemon's, and steers no terminal."""
    line = public_text(line)
    if not line.isprintable():
        parts = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in part) for part in line.split("\n"))
        line = "\n    ".join(parts)
    return f"{line}\n".encode()


def open_for_append(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)


def append(path: str, line: bytes, limit: int, keep: int) -> None:
    """For a writer that keeps no file open. Raises OSError."""
    descriptor = open_for_append(path)
    try:
        os.write(descriptor, line)
        if 0 < limit <= os.fstat(descriptor).st_size:
            rotate(path, descriptor, keep)
    finally:
        os.close(descriptor)


def rotate(path: str, descriptor: int, keep: int) -> None:
    """Move the open file aside, unless another writer has. The lock goes when the caller closes it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(descriptor), os.stat(path)):
            return
    except (BlockingIOError, FileNotFoundError):
        return
    path = os.path.realpath(path)  # a link that leads to another disk stays in place
    if keep <= 1:
        os.rename(path, f"{path}.old")
        return
    older = _generations(path)
    newest = (time.strftime("%Y%m%dT%H%M%S"), 0)
    if older and older[-1] >= newest:
        newest = (older[-1][0], older[-1][1] + 1)
    os.rename(path, _name(path, newest))
    for generation in older[: 1 - keep]:
        os.unlink(_name(path, generation))


def _name(path: str, generation: tuple[str, int]) -> str:
    stamp, count = generation
    return f"{path}.{stamp}-{count:03}" if count else f"{path}.{stamp}"


def _generations(path: str) -> list[tuple[str, int]]:
    folder, name = os.path.split(path)
    found = []
    for entry in os.listdir(folder):
        stamp, _, count = entry.removeprefix(f"{name}.").partition("-")
        if len(stamp) == _STAMP_LENGTH and f"{stamp}{count}".replace("T", "", 1).isdecimal():
            generation = stamp, int(count or 0)
            if _name(name, generation) == entry:
                found.append(generation)
    return sorted(found)
