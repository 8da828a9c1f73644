"""Kernel timers that end a job with its lease even if its starter is not running.

At the deadline, SIGCONT resumes a starter that was stopped, which then ends the job in the usual way. One
that still does nothing, being traced, frozen or stuck on a file system, gets SIGKILL, and the template ends
what it leaves.
"""

from __future__ import annotations

import ctypes
import math
import signal
import time

KILL_AFTER_SECONDS = 3.0

_SIGEV_SIGNAL = 0
_LONGEST_SECONDS = 2**31 - 1
_library = ctypes.CDLL("librt.so.1", use_errno=True)
_create, _set, _delete = _library.timer_create, _library.timer_settime, _library.timer_delete
_Interval = ctypes.c_long * 4  # struct itimerspec: the period and then the delay, in seconds and nanoseconds


class _Event(ctypes.Structure):
    _fields_ = (
        ("value", ctypes.c_void_p),
        ("signal", ctypes.c_int),
        ("notify", ctypes.c_int),
        ("padding", ctypes.c_char * 64),
    )


class _Timer:
    def __init__(self, number: int) -> None:
        self._event = _Event(None, number, _SIGEV_SIGNAL)
        self._id: ctypes.c_void_p | None = None
        self.due = math.inf

    def set(self, due: float) -> None:
        if due == self.due:
            return
        if self._id is None:
            made = ctypes.c_void_p()
            if _create(time.CLOCK_BOOTTIME, ctypes.byref(self._event), ctypes.byref(made)):
                return  # `ulimit -i` is used up, which is no reason to refuse a job
            self._id = made
        self.due = due
        delay = max(due - time.clock_gettime(time.CLOCK_BOOTTIME), 1e-6)
        seconds, nanoseconds = divmod(int(delay * 1e9), 10**9) if delay < _LONGEST_SECONDS else (0, 0)
        _set(self._id, 0, _Interval(0, 0, seconds, nanoseconds), None)

    def close(self) -> None:
        if self._id is not None:
            _delete(self._id)


class LeaseTimers:
    def __init__(self) -> None:
        self._resume, self._kill = _Timer(signal.SIGCONT), _Timer(signal.SIGKILL)

    def arm(self, lease_ends: float) -> None:
        self._resume.set(lease_ends)
        self._kill.set(lease_ends + KILL_AFTER_SECONDS)

    def disarm(self) -> None:
        """The SIGCONT is harmless, and the next job will most likely want it for the same time."""
        self._kill.set(math.inf)

    def has_resumed(self, now: float) -> bool:
        """Whether a SIGCONT may have been this timer's."""
        return now >= self._resume.due

    def close(self) -> None:
        self._resume.close()
        self._kill.close()
