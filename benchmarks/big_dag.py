#!/usr/bin/env python3
"""Load a DAG of 100,000 nodes, among them a layer of 1,000 parents by 1,000 children.

    python3 benchmarks/big_dag.py

The layer is written as one PARENT line, and then as a million. For each it prints one JSON object: the time
from condor_submit_dag to the first node's job, the processor time in that, and the peak memory of either
program. It uses the condor_* commands that are first on PATH, and exits with 1 past 10 s or 500 MB.
"""

import json
import os
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "scenarios"))

from pool import Pool, until

NODES, WIDTH = 100_000, 1000
MOST_SECONDS, MOST_MEGABYTES = 10, 500


def lines(layer):
    """One root, the layer below it, and chains below that. Every node has a VARS and a RETRY."""
    names = [f"node{number}" for number in range(NODES)]
    parents, children = names[1 : 1 + WIDTH], names[1 + WIDTH : 1 + 2 * WIDTH]
    for number, name in enumerate(names):
        yield f'JOB {name} node.sub\nVARS {name} sample="{number}"\nRETRY {name} 2\n'
    yield f"PARENT {names[0]} CHILD {' '.join(parents)}\n"
    if layer == "one line":
        yield f"PARENT {' '.join(parents)} CHILD {' '.join(children)}\n"
    else:
        yield from (f"PARENT {parent} CHILD {child}\n" for parent in parents for child in children)
    yield from (f"PARENT {names[at - WIDTH]} CHILD {names[at]}\n" for at in range(1 + 2 * WIDTH, NODES))


def measure(pool, layer):
    dag = pool.work / f"{layer.replace(' ', '_')}.dag"
    with dag.open("w") as file:
        file.writelines(lines(layer))
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    pool.out("condor_submit_dag", dag.name)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    until(lambda: 0 in dict(pool.events(f"{dag.name}.nodes.log")), "the first node", 900, 0.05)
    seconds, process = time.monotonic() - began, Path(f"/proc/{pool.pid('dagman')}")
    peak_kib = max(after.ru_maxrss, int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]))
    ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
    busy = sum(after[:2]) - sum(before[:2]) + ticks / os.sysconf("SC_CLK_TCK")
    pool.out("condor_rm", "-all")
    until(lambda: not pool.out("condor_q", "-af", "ClusterId"), "an empty queue", 300)
    return {
        "layer": layer,
        "load_s": round(seconds, 2),
        "cpu_s": round(busy, 2),
        "peak_mb": peak_kib * 1024 // 10**6,
    }


def main():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Pool(Path(folder)) as pool:
        pool.write("node.sub", "executable = /bin/true\narguments = $(sample)\nhold = true\nqueue\n")
        results = [measure(pool, layer) for layer in ("one line", "a million lines")]
    print(*map(json.dumps, results), sep="\n")
    return any(each["load_s"] >= MOST_SECONDS or each["peak_mb"] >= MOST_MEGABYTES for each in results)


if __name__ == "__main__":
    sys.exit(int(main()))
