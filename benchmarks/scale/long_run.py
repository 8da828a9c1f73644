"""20,000 and 200,000 jobs in a row: whether memory, descriptors or files grow. Then the idle pool's CPU."""

import os
import time
from contextlib import suppress

from rig import cpu_seconds, run_sizes, show  # isort: skip
from pool import Pool, until
from race import NOOP, SLOTS, drain, memory_mib

BATCH = 2000
IDLE_SECONDS = 30
# The history and the logs are bounded by default too, but more widely than this run would reach.
KNOBS = f"NUM_CPUS = {SLOTS}\nMAX_HISTORY_JOBS = 10000\nMAX_DEFAULT_LOG = 1 Mb"


def descriptors(pool):
    count = 0
    for pid in pool.family():
        with suppress(FileNotFoundError):
            count += len(os.listdir(f"/proc/{pid}/fd"))
    return count


def files_mib(pool):
    files = (path for name in ("log", "spool", "execute") for path in (pool.home / name).rglob("*"))
    return sum(path.stat().st_size for path in files if path.is_file()) / 2**20


def measure(home, size):
    batches = int(size * 10)
    print(f"{batches * BATCH:,} jobs in a row")
    with Pool(home, KNOBS) as pool:
        seconds = 0
        for batch in range(1, batches + 1):
            seconds += drain(pool, NOOP, BATCH, "jobs.log")
            (pool.work / "jobs.log").unlink()
            if batch % max(1, batches // 5) == 0:
                until(lambda: "condor_starter" not in pool.family().values(), "the starters to leave")
                others = f"MiB, {descriptors(pool)} descriptors, {files_mib(pool):.1f} MiB of files"
                show(f"after {batch * BATCH:,}", memory_mib(pool), others)
        show("jobs a second", batches * BATCH / seconds)
        time.sleep(5)
        before = {pid: cpu_seconds(pid) for pid in pool.family()}
        time.sleep(IDLE_SECONDS)
        used = sum(cpu_seconds(pid) - before.get(pid, 0) for pid in pool.family())
        show("idle", 100 * used / IDLE_SECONDS, "% of a core")


if __name__ == "__main__":
    run_sizes(measure)
