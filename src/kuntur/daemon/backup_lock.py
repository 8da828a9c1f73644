"""The lock that a backup holds. Meanwhile the schedd keeps the files of jobs that leave the queue."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kuntur.errors import KunturError

FILE_NAME = "BackupLock"
_TRIES = 20  # the schedd holds it for an instant when it looks


@contextmanager
def backing_up(spool: str) -> Iterator[None]:
    descriptor = os.open(os.path.join(spool, FILE_NAME), os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
    try:
        if os.geteuid() == 0:
            os.fchown(descriptor, os.stat(spool).st_uid, -1)
        for _ in range(_TRIES):
            if _lock(descriptor, fcntl.LOCK_EX):
                break
            time.sleep(0.05)
        else:
            raise KunturError(f"another backup of {spool} is under way", remedy="Wait for it to end.")
        yield
    finally:
        os.close(descriptor)


def is_backing_up(spool: str) -> bool:
    try:
        with open(os.path.join(spool, FILE_NAME), "rb") as file:
            return not _lock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
