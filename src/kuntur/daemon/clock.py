"""Time as cores are told it."""

from __future__ import annotations

import time
from typing import NamedTuple


class Now(NamedTuple):
    wall: float  # for ads and logs
    steady: float  # for leases and timers; it never jumps, and it runs on while the machine sleeps


def now() -> Now:
    return Now(time.time(), time.clock_gettime(time.CLOCK_BOOTTIME))
