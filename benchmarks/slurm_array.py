#!/usr/bin/env python3
"""Time short jobs on a Slurm: through the factory, from a pool with no machines, and as a job array.

Run it as: benchmarks/slurm run python benchmarks/slurm_array.py
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/scenarios"))
from pool import Pool, until

TARGET = 10
TERMINATED = 5
KNOBS = """
BATCH_STAGING_DIR = $(LOCAL_DIR)/staging
FACTORY_SITES = slurm
FACTORY_slurm_RESOURCE = slurm
FACTORY_slurm_CPUS = {cores}
FACTORY_slurm_MEMORY = 4096
FACTORY_slurm_IDLE = 5
"""


def slurm(*command):
    return subprocess.check_output(command, text=True).split()


def through_the_factory(jobs):
    """From the submission, when there is no glidein yet, to the end of the last job."""
    knobs = KNOBS.format(cores=slurm("sinfo", "-h", "-o", "%c")[0])
    daemons = "MASTER COLLECTOR NEGOTIATOR SCHEDD FACTORY"
    with tempfile.TemporaryDirectory() as folder, Pool(Path(folder), knobs, daemons) as pool:
        began = time.monotonic()
        pool.submit(f"executable = /bin/true\ntransfer_executable = false\nlog = job.log\nqueue {jobs}")
        pool.wait("job.log", 1200)
        seconds = time.monotonic() - began
        assert [code for code, _ in pool.events("job.log")].count(TERMINATED) == jobs
        assert pool.out("condor_history", "1", "-af", "ExitCode").split() == ["0"] * jobs
        until(lambda: not slurm("squeue", "-h"), "Slurm to be left empty", 120, 1)
    return seconds


def as_an_array(jobs):
    began = time.monotonic()
    (array,) = slurm("sbatch", "--parsable", f"--array=1-{jobs}", "--output=/dev/null", "--wrap=/bin/true")
    until(lambda: not slurm("squeue", "-h"), "the array to end", 3600, 0.5)
    seconds = time.monotonic() - began
    assert set(slurm("squeue", "-h", "--states=all", f"--jobs={array}", "--format=%T")) == {"COMPLETED"}
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    jobs = parser.parse_args().jobs
    ours = through_the_factory(jobs)
    print(f"{jobs} jobs through the factory: {ours:.1f} s", flush=True)
    theirs = as_an_array(jobs)
    print(f"{jobs} jobs as a Slurm array: {theirs:.1f} s")
    print(f"ratio: {theirs / ours:.1f} (the target is {TARGET})")


if __name__ == "__main__":
    main()
