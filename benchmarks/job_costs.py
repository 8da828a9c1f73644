#!/usr/bin/env python3
"""The processor time that one short job costs each part of a pool, and how idle the cores are meanwhile."""

import os
import tempfile
from collections import Counter
from pathlib import Path

from race import NOOP, SLOTS, Pool, drain, until

JOBS = 10_000
TICK_MS = 1000 / os.sysconf("SC_CLK_TCK")


def ticks_by_program(pool):
    """With their ended children, so the starters and the jobs count for the process that forks them."""
    until(lambda: "condor_starter" not in pool.family().values(), "the starters to leave")
    ticks = Counter()
    for pid, command in pool.family().items():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks[os.path.basename(command.split()[0])] += sum(map(int, fields[11:15]))
    return ticks


def machine_ticks():
    """Idle or waiting for the disk, and in all."""
    fields = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    return fields[3] + fields[4], sum(fields)


def main():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Pool(Path(home), f"NUM_CPUS = {SLOTS}") as pool:
        drain(pool, NOOP, SLOTS, "first.log")
        before, (idle_before, all_before) = ticks_by_program(pool), machine_ticks()
        seconds = drain(pool, NOOP, JOBS, "jobs.log")
        idle_after, all_after = machine_ticks()
        for program, ticks in (ticks_by_program(pool) - before).most_common():
            print(f"{program:<26}{ticks * TICK_MS / JOBS:.2f} ms a job")
    idle = (idle_after - idle_before) / (all_after - all_before)
    print(f"{JOBS / seconds:.0f} jobs a second, with the cores {idle:.0%} idle")


if __name__ == "__main__":
    main()
