"""What containment costs a job: two starters, one with all of it and one with none, take turns.

    python cost.py              anywhere, without cgroups: print the milliseconds that a plain job takes
    python cost.py MILLISECONDS in the virtual machine: compare, and scale to a machine of that speed

The virtual machine is emulated, so only its ratios mean anything.
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from starter.machine import Claim, Machine

WITHOUT = "ASSIGN_CPU_AFFINITY = false\nJOB_RENICE_INCREMENT = 0\nCGROUP_MEMORY_LIMIT_POLICY = none"
WITH = "USE_CGROUPS = true"
JOB = {"Out": "/dev/null", "Err": "/dev/null", "RequestMemory": 1024}


def cpu_ms(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6


def timed(claim, **job):
    """The time from the order to the report, and the starter's CPU time."""
    began, cpu = time.perf_counter(), cpu_ms(claim.starter.pid)
    ended = claim.run(deadline=1e9, **JOB, **job)
    assert ended.exit_code == 0, ended
    return 1000 * (time.perf_counter() - began), cpu_ms(claim.starter.pid) - cpu


def medians(claims, count, **job):
    rounds = [[timed(claim, **job) for claim in claims] for _ in range(count)]
    return [
        [statistics.median(figures) for figures in zip(*runs, strict=True)]
        for runs in zip(*rounds, strict=True)
    ]


def open_claim(stack, knobs, containment):
    home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    machine = stack.enter_context(Machine(home, knobs))
    assert machine.starters.capabilities()["Containment"] == f'"{containment}"'
    claim = stack.enter_context(Claim(machine, home, cpus=1, Cpus=1))
    claim.run(Cmd="/bin/true", **JOB)
    return claim


def main():
    with ExitStack() as stack:
        claims = [open_claim(stack, WITHOUT, "sampling")]
        if len(sys.argv) == 1:
            print(f"{medians(claims, 1000, Cmd='/bin/true')[0][1]:.3f}")
            return
        claims.append(open_claim(stack, WITH, "cgroup"))
        short = medians(claims, 400, Cmd="/bin/true")
        long = medians(claims, 60, Cmd="/bin/sleep", arguments=["0.3"])
    slowdown = short[0][1] / float(sys.argv[1])
    print(f"By the starter's CPU time, this machine is {slowdown:.0f} times slower than the real one.")
    for job, (without, contained) in {"/bin/true": short, "sleep 0.3": long}.items():
        for what, before, after in zip(("elapsed", "starter's CPU"), without, contained, strict=True):
            print(
                f"{job}, {what}: {before:.1f} ms without, {after:.1f} ms with, ratio {after / before:.3f}; "
                f"{(after - before) / slowdown:+.2f} ms on the real machine"
            )


if __name__ == "__main__":
    main()
