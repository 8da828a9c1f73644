#!/usr/bin/env python3
"""Send one big file to a job and back, and show that the pool's memory does not grow with it.

    python3 benchmarks/big_file.py [GIGABYTES]      5 by default; it needs three times that of disk

It uses the condor_* commands that are first on PATH, and prints one JSON object.
"""

import hashlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "scenarios"))

from pool import Pool

BLOCK_BYTES = 1_000_000
JOB = """
executable = /bin/mv
transfer_executable = false
arguments = input.bin output.bin
should_transfer_files = YES
transfer_input_files = input.bin
request_memory = 16
request_disk = 1024
log = job.log
queue
"""


def write_input(path, blocks):
    block, digest = os.urandom(BLOCK_BYTES), hashlib.sha256()
    with path.open("wb") as file:
        for number in range(blocks):
            data = number.to_bytes(8) + block[8:]  # so that a block out of place is noticed
            file.write(data)
            digest.update(data)
    return digest.hexdigest()


def memory_mib(pool):
    """Proportional set size of all the pool's processes."""
    total = 0
    for pid in pool.family():
        try:
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        except OSError:
            continue
        total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return total / 1024


def round_trip(pool, blocks):
    """Seconds, and the most memory seen meanwhile."""
    digest = write_input(pool.work / "input.bin", blocks)
    start, peak = time.perf_counter(), 0.0
    pool.submit(JOB)
    while not (ending := {5, 12} & {code for code, _ in pool.events("job.log")}):
        peak = max(peak, memory_mib(pool))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    assert ending == {5}, (pool.work / "job.log").read_text()
    with (pool.work / "output.bin").open("rb") as file:
        assert hashlib.file_digest(file, "sha256").hexdigest() == digest
    for name in ("input.bin", "output.bin", "job.log"):
        (pool.work / name).unlink()
    return seconds, peak


def main(gigabytes="5"):
    blocks = round(float(gigabytes) * 1000)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Pool(Path(home)) as pool:
        _, tenth_peak = round_trip(pool, blocks // 10)
        seconds, peak = round_trip(pool, blocks)
    figures = {"gigabytes": blocks / 1000, "round_trip_s": seconds, "peak_pool_mib": peak}
    figures["peak_pool_mib_with_a_tenth"] = tenth_peak
    print(json.dumps({"workload": "big_file"} | {name: round(value, 1) for name, value in figures.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
