"""One master for one set of folders."""

from __future__ import annotations

import fcntl
import os

from kuntur.daemon.ownership import LOCK_FILE
from kuntur.errors import KunturError


def lock_instance(folders: list[str]) -> list[int]:
    """The descriptors hold the locks."""
    held: list[int] = []
    for folder in dict.fromkeys(map(os.path.realpath, folders)):
        held.append(os.open(os.path.join(folder, LOCK_FILE), os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600))
        if os.geteuid() == 0 and (owner := os.stat(folder).st_uid):
            os.fchown(held[-1], owner, -1)  # or a restore by root would lock the owner out
        try:
            fcntl.flock(held[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise KunturError(
                f"another master is running on {folder}", remedy="Use that one, or stop it with: kuntur down"
            ) from None
    return held


def lock_execute(folder: str) -> list[int]:
    """A startd begins by killing whatever runs from there. The folder itself is locked, so it stays empty."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise KunturError(
            f"another master runs jobs in {folder}", remedy="Give each master an EXECUTE of its own."
        ) from None
    except OSError:
        pass  # some network file systems lock files only
    return [descriptor]
