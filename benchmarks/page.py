"""Time the web page's routes on a large queue, beside condor_q's listing of the same jobs.

Usage: make bench-page [JOBS=100000]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from seeing.served import site_in

REPEATS = 5


def seconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def main(jobs):
    with tempfile.TemporaryDirectory() as folder, site_in(Path(folder)) as site:
        description = f"log =\noutput =\nerror =\nrequirements = false\nqueue {jobs}"
        site.user.out("condor_rm", str(site.submit(description)))
        cluster = site.submit(description)
        last = f"{cluster}.{jobs - 1}"
        site.user.out("condor_hold", last)
        listing = seconds(site.user.out, "condor_q", "-nobatch")
        print(f"{jobs:,} jobs queued, and as many removed; condor_q -nobatch takes {listing:.2f} s\n")
        print(f"{'route':<32}{'first, ms':>10}{'then, ms':>10}{'of condor_q':>13}")
        lists = ("activity", "batches", "jobs", "jobs?state=held", "jobs?state=removed", "machines", "users")
        for route in (*lists, f"jobs/{last}", f"jobs/{cluster}.{jobs - 2}/why", f"batches/{cluster}/report"):
            first = seconds(site.get, route)
            later = statistics.median(seconds(site.get, route) for _ in range(REPEATS))
            print(
                f"{route:<32}{first * 1000:>10.0f}{later * 1000:>10.0f}{later / listing:>13.3f}", flush=True
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
