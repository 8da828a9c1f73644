"""Time as cores are told it."""

from __future__ import annotations

import time
from typing import NamedTuple

SMALLEST_STEP_SECONDS = 1.5


class Now(NamedTuple):
    wall: float  # for ads and logs
    steady: float  # for leases and timers; it never jumps, and it runs on while the machine sleeps


def now() -> Now:
    return Now(time.time(), time.clock_gettime(time.CLOCK_BOOTTIME))


class ClockSteps:
    """Notices when the wall clock is set. Slewing changes both clocks alike, and is no step."""

    def __init__(self, moment: Now) -> None:
        self.offset = moment.wall - moment.steady

    def take(self, moment: Now) -> int:
        """The seconds by which the wall clock has been set forward, or back, since the last step."""
        step = moment.wall - moment.steady - self.offset
        if -SMALLEST_STEP_SECONDS < step < SMALLEST_STEP_SECONDS:
            return 0
        self.offset += round(step)
        return round(step)
