"""Run many seeds, or replay one: python -m simulation --seeds 10000 | --seed 17"""

import argparse
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from simulation.scenario import run_seed
from simulation.world import Violation

FAILURES_SHOWN = 20


def try_seed(seed):
    try:
        return run_seed(seed), None
    except Violation as violation:
        return Counter(), str(violation)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Counter(), f"{error!r} in {os.path.basename(place.filename)}:{place.lineno}"


def run_many(seeds, workers):
    began, totals, failures = time.monotonic(), Counter(), 0
    with ProcessPoolExecutor(workers) as executor:
        for seed, (counts, failure) in zip(seeds, executor.map(try_seed, seeds, chunksize=20), strict=True):
            totals += counts
            failures += failure is not None
            if failure and failures <= FAILURES_SHOWN:
                print(f"seed {seed}: {failure}", flush=True)
    for name, total in totals.most_common():
        print(f"{total:12,} {name.replace('_', ' ')}")
    print(f"{failures} of {len(seeds):,} seeds failed, in {time.monotonic() - began:.0f} s")
    if failures:
        print("Replay one with: PYTHONPATH=tests python -m simulation --seed N")
    return 1 if failures else 0


def main():
    parser = argparse.ArgumentParser(prog="python -m simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first of them")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, help="replay this one, and print all that happens")
    options = parser.parse_args()
    if options.seeds < 1 or options.workers < 1:
        parser.error("--seeds and --workers must be at least 1")
    if options.seed is None:
        return run_many(range(options.first, options.first + options.seeds), options.workers)
    try:
        run_seed(options.seed, print)
    except Violation as violation:
        print(f"seed {options.seed}: {violation}")
        return 1
    print(f"seed {options.seed}: every invariant held")
    return 0


if __name__ == "__main__":
    sys.exit(main())
