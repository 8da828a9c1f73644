"""The system calls that Python 3.11 has no function for."""

from __future__ import annotations

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_NO_NEW_PRIVS = 38


def call(function: str, *arguments: int | bytes | None, about: str = "") -> int:
    """Raises OSError. Numbers go as longs, since some of these functions are variadic."""
    passed = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_libc, function)(*passed)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), about or function)
    return result


def forbid_new_privileges() -> None:
    """From now on, no setuid program gives this thread or its descendants any."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
