"""Telling a confined job from the owner of the account that it runs under.

The kernel gives both the same uid. So a starter lowers the hard value of RLIMIT_LOCKS, which Linux has
ignored since 2.4, and sets no_new_privs. All its descendants inherit the two, and none can undo either.
"""

from __future__ import annotations

import os
import resource
import sys

STRANGER_UID = 2**32 - 2  # whom a daemon takes such a job for

_RLIMIT_LOCKS = 10


def mark_as_confined() -> None:
    soft, hard = map(_finite, resource.getrlimit(_RLIMIT_LOCKS))
    hard = max(hard - 1, 0)
    resource.setrlimit(_RLIMIT_LOCKS, (min(soft, hard), hard))


def is_confined(pid: int) -> bool:
    """Of a caller with our own uid. One that has gone may have left its connection to a job."""
    if not pid:
        return False  # it is outside our pid namespace, where no job of ours is
    try:
        if _hard_limit(pid) >= _hard_limit(0):
            return False
    except PermissionError:
        pass  # it has another gid, as after newgrp, or its pid is another user's by now
    except ProcessLookupError:
        return True
    try:
        with open(f"/proc/{pid}/status", "rb") as file:
            status = file.read()
    except OSError:
        return True
    return b"\nNoNewPrivs:\t1" in status or b"\nUid:\t%d\t" % os.getuid() not in status


def _hard_limit(pid: int) -> int:
    return _finite(resource.prlimit(pid, _RLIMIT_LOCKS)[1])


def _finite(limit: int) -> int:
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit
