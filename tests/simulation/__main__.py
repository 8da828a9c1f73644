"""Run many seeds, or replay one: python -m simulation --seeds 10000 | --seed 17"""

import argparse
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from simulation import federation, scenario, workflows
from simulation.world import Violation

SCENARIOS = {
    "pool": scenario.run_seed,
    "dag": workflows.run_seed,
    "federation": federation.run_seed,
}
FAILURES_SHOWN = 20


def try_seed(name, seed):
    try:
        return SCENARIOS[name](seed), None
    except Violation as violation:
        return Counter(), str(violation)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Counter(), f"{error!r} in {os.path.basename(place.filename)}:{place.lineno}"


def run_many(name, seeds, workers):
    began, totals, failures = time.monotonic(), Counter(), 0
    with ProcessPoolExecutor(workers, get_context("fork")) as executor:
        results = executor.map(partial(try_seed, name), seeds, chunksize=20)
        for seed, (counts, failure) in zip(seeds, results, strict=True):
            totals += counts
            failures += failure is not None
            if failure and failures <= FAILURES_SHOWN:
                print(f"seed {seed}: {failure}", flush=True)
    for what, total in totals.most_common():
        print(f"{total:12,} {what.replace('_', ' ')}")
    print(f"{name}: {failures} of {len(seeds):,} seeds failed, in {time.monotonic() - began:.0f} s")
    if failures:
        print(f"Replay one with: PYTHONPATH=tests python -m simulation --scenario {name} --seed N")
    return 1 if failures else 0


def main():
    parser = argparse.ArgumentParser(prog="python -m simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first of them")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, help="replay this one, and print all that happens")
    parser.add_argument("--scenario", choices=SCENARIOS, help="the default is all, or for --seed, pool")
    options = parser.parse_args()
    if options.seeds < 1 or options.workers < 1:
        parser.error("--seeds and --workers must be at least 1")
    if options.seed is None:
        seeds = range(options.first, options.first + options.seeds)
        names = [options.scenario] if options.scenario else SCENARIOS
        return max(run_many(name, seeds, options.workers) for name in names)
    try:
        SCENARIOS[options.scenario or "pool"](options.seed, print)
    except Violation as violation:
        print(f"seed {options.seed}: {violation}")
        return 1
    print(f"seed {options.seed}: every invariant held")
    return 0


if __name__ == "__main__":
    sys.exit(main())
