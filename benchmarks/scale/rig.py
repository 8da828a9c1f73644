"""What the benchmarks of scale share. Each runs at the sizes named on its command line, or at 1 and 10."""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / folder) for folder in ("benchmarks", "tests", "tests/scenarios")]

from kuntur.config import load_config  # noqa: E402


def run_sizes(measure):
    for size in map(float, sys.argv[1:] or ("1", "10")):
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            measure(Path(folder), size)


def show(name, value, unit=""):
    print(f"  {name:<58}{value:>12,.{0 if isinstance(value, int) else 2}f} {unit}", flush=True)


def config_of(pool, subsystem="TOOL"):
    with patch.dict(os.environ, CONDOR_CONFIG=str(pool.config)):
        return load_config(subsystem)


def resident_mib(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
