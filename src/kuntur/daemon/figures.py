"""What a daemon reports to `kuntur metrics`. The names are explained in kuntur.insight.metrics."""

from __future__ import annotations

import os
import resource
from collections.abc import Mapping

# By name: a number, or a number for each value of the metric's one label.
Figures = dict[str, float | Mapping[str, float]]


def process_figures(started_at: int) -> Figures:
    used = resource.getrusage(resource.RUSAGE_SELF)
    with open("/proc/self/statm") as sizes:
        resident_pages = int(sizes.read().split()[1])
    return {
        "process_start_time_seconds": started_at,
        "process_cpu_seconds_total": used.ru_utime + used.ru_stime,
        "process_resident_memory_bytes": resident_pages * resource.getpagesize(),
        "process_open_fds": len(os.listdir("/proc/self/fd")) - 1,
    }
