#!/usr/bin/env python3
"""Run race.py on Kuntur and on HTCondor, turn about, and print the medians and their ratio."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
RACE, PEER = str(HERE / "race.py"), str(HERE / "htcondor")


def race(command, workloads, into):
    lines = subprocess.run([*command, RACE, *workloads], stdout=subprocess.PIPE, check=True).stdout
    for figures in map(json.loads, lines.splitlines()):
        del figures["workload"]
        for name, value in figures.items():
            into[name].append(value)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["throughput", "latency"])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    has_peer = (
        os.geteuid() == 0 and subprocess.run([PEER, "box", "true"], capture_output=True).returncode == 0
    )
    if not has_peer:
        print(f"Timing Kuntur alone. To compare, be root and run: {PEER} install", file=sys.stderr)
    ours, theirs = defaultdict(list), defaultdict(list)
    for _ in range(options.runs):
        race([sys.executable], options.workloads, ours)
        if has_peer:
            race([PEER, "box", "python3"], options.workloads, theirs)
    print(f"{'figure':<26}{'Kuntur':>10}{'HTCondor':>10}{'ratio':>9}")
    for name, values in ours.items():
        row = f"{name:<26}{(mine := statistics.median(values)):>10.3f}"
        if has_peer:
            row += f"{(other := statistics.median(theirs[name])):>10.3f}{mine / other:>9.3f}"
        print(row)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"A workload failed: {' '.join(error.cmd)}")
