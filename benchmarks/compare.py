#!/usr/bin/env python3
"""Run race.py on Kuntur and on HTCondor, and HyperQueue's own race, turn about. Print medians and ratios."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
RACE, HTCONDOR, HYPERQUEUE = (str(HERE / name) for name in ("race.py", "htcondor", "hyperqueue"))
# Kuntur's figure over the peer's: a rate is to be at least this, and anything else at most.
TARGETS = {
    "start_to_first_result_s": 0.6,
    "one_job_s": 1 / 5,
    "condor_q_s": 2.5,
    "idle_pool_mib": 4,
    "jobs_per_s": 20,
    "sandbox_jobs_per_s": 30,
    "fill_s": 1 / 8,
    "mib_per_running_job": 0.6,
    "submit_s": 1 / 10,
    "queue_mib": 1 / 3,
    "summary_s": 1 / 20,
    "filter_s": 1.5,
    "recover_s": 1 / 3,
    "chain_s": 1 / 20,
    "fan_s": 1 / 8,
}


def collect(command, into):
    for line in subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines():
        if line.startswith(b"{"):
            for name, value in json.loads(line).items():
                if name != "workload":
                    into[name].append(value)


def row(name, ours, theirs, target):
    text = f"{name:<26}{(mine := statistics.median(ours)):>10.3f}"
    if theirs:
        text += f"{(other := statistics.median(theirs)):>11.3f}{mine / other:>9.3f}"
        if target:
            is_met = mine / other >= target if name.endswith("per_s") else mine / other <= target
            text += f"{target:>9.3f}  {'met' if is_met else 'MISSED'}"
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="those of race.py; all if none is named")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    has_peers = (
        os.geteuid() == 0 and subprocess.run([HTCONDOR, "box", "true"], capture_output=True).returncode == 0
    )
    if not has_peers:
        print(f"Timing Kuntur alone. To compare, be root and run: {HTCONDOR} install", file=sys.stderr)
    ours, htcondor, hyperqueue = defaultdict(list), defaultdict(list), defaultdict(list)
    for _ in range(options.runs):
        collect([sys.executable, RACE, *options.workloads], ours)
        if has_peers and "jobs_per_s" in ours:
            collect([HYPERQUEUE], hyperqueue)
        if has_peers:
            collect([HTCONDOR, "box", "python3", RACE, *options.workloads], htcondor)
    heading = f"{'figure':<26}{'Kuntur':>10}{{:>11}}{'ratio':>9}{'target':>9}"
    print(heading.format("HTCondor"))
    for name, values in ours.items():
        print(row(name, values, htcondor[name], TARGETS.get(name)))
    if hyperqueue:
        print(heading.format("HyperQueue"))
        print(row("jobs_per_s", ours["jobs_per_s"], hyperqueue["jobs_per_s"], 1))


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"A workload failed: {' '.join(error.cmd)}")
