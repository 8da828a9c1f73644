"""How the kernel schedules the processes on a job's path."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager


def take_turns() -> None:
    """From now on, this process and its children do not interrupt others when they wake.

    On busy cores they then find several messages at each turn, which costs far less than a turn for each.
    On an idle core they run at once, as before.
    """
    try:
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    except OSError:
        pass  # a sandbox may forbid it


@contextmanager
def scheduled_ordinarily() -> Iterator[None]:
    """For starting a job, which must not inherit that. Changing it afterwards would miss its children."""
    if os.sched_getscheduler(0) != os.SCHED_BATCH:
        yield
        return
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    try:
        yield
    finally:
        take_turns()
