"""Real jobs that use more than they asked for, on a machine with 512 MiB of memory and 16 MiB of disk."""

import re
import sys

import pytest
from pool import Pool, until

KNOBS = """NUM_CPUS = 2
MEMORY = 512
DISK = 16384
JOB_DEFAULT_REQUESTDISK = 1024
STARTER_LIMIT_INTERVAL = 0.05
LOCAL_UNIVERSE_CPUS = 1
"""
# It holds on until it is stopped, unless its slot is large enough.
HOG = """import os, re, sys, time
print("run", os.getpid(), flush=True)
ballast = b"x" * (int(sys.argv[1]) << 20)
slot = open(os.environ["_CONDOR_MACHINE_AD"]).read()
time.sleep(600 * (int(re.search(r"(?m)^Memory = (.*)", slot)[1]) <= 128))
print("done")
"""
SLEEP = "executable = /bin/sleep\narguments = 600\n"


@pytest.fixture(scope="module")
def shared_pool(tmp_path_factory):
    with Pool(tmp_path_factory.mktemp("hogs"), KNOBS) as pool:
        pool.write("hog.py", HOG)
        yield pool


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    shared_pool.run("condor_rm", "-all", check=False)


def ask(pool, cluster, *attributes):
    return pool.out("condor_q", str(cluster), "-af", *attributes)


def test_kuntur_run_outlasts_a_shortage_and_says_what_to_ask_for(pool):
    neighbour = pool.submit(f"{SLEEP}request_memory = 384\nqueue")
    until(lambda: ask(pool, neighbour, "NumJobStarts") == "1", "the neighbour", every=0.05)
    remover = (
        f"until condor_q -af RaisedRequestMemory | grep -q '[0-9]'; do sleep 0.1; done; condor_rm {neighbour}"
    )
    pool.submit(f"universe = local\ngetenv = true\nshell = {remover}\nqueue")

    done = pool.run("kuntur", "run", "--", sys.executable, "hog.py", "150")

    assert re.fullmatch(r"(run \d+\n){1,2}done\n", done.stdout)
    assert re.search(r"used 1\d\d MiB of memory, more than the 128 MiB", done.stderr)
    assert "stopped for that" in done.stderr and "request_memory=" in done.stderr
    assert "more than the 128 MiB" in pool.out("kuntur", "why", re.search(r"Job (\S+) used", done.stderr)[1])
    history = ("condor_history", str(neighbour), "-af", "NumJobStarts", "NumVacates")
    assert until(lambda: pool.out(*history), "the neighbour's record") == "1 undefined"


def test_a_job_that_no_disk_can_hold_is_held_with_a_remedy_that_works(pool):
    size = pool.write("size", "20M")
    script = pool.write(
        "fill.sh",
        f"#!/bin/sh\nn=$(cat {size})\nhead -c $n /dev/urandom >$TMPDIR/big\n[ $n = 1M ] || sleep 600\n",
    )
    cluster = pool.submit(f"executable = {script}\nlog = fill.log\nqueue")
    until(lambda: ask(pool, cluster, "HoldReasonCode", "HoldReasonSubCode") == "34 104", "the hold")
    assert ask(pool, cluster, "NumJobStarts") == "2"

    size.write_text("1M")
    remedy = re.search(
        r"(condor_qedit .*) && (condor_release [\d.]*\d)", pool.out("kuntur", "why", str(cluster))
    )
    for command in remedy.groups():
        pool.run(*command.split())
    pool.wait("fill.log")


def test_why_tells_a_local_job_what_it_waits_for(pool):
    cluster = pool.submit(f"universe = local\n{SLEEP}queue 2")
    until(lambda: ask(pool, cluster, "JobStatus").split() == ["2", "1"], "one of them to start")
    assert "LOCAL_UNIVERSE_CPUS" in pool.out("kuntur", "why", f"{cluster}.1")


def test_a_waiting_local_job_is_not_ahead_of_one_that_needs_a_slot(pool):
    pool.submit(f"universe = local\n{SLEEP}queue 2")
    cluster = pool.submit(f"{SLEEP}request_cpus = 2\nqueue 3")
    until(lambda: ask(pool, cluster, "JobStatus").split() == ["2", "1", "1"], "the first to start")
    assert "has 1 idle job ahead of it" in pool.out("kuntur", "why", f"{cluster}.2")


def test_a_command_that_no_machine_can_hold_is_not_told_to_release_its_job(pool):
    done = pool.run(
        "kuntur", "run", "--", "sh", "-c", "head -c 20M /dev/urandom >$TMPDIR/big; sleep 600", check=False
    )
    assert done.returncode == 1 and "Make it use less" in done.stderr
    assert "condor_release" not in done.stderr


def test_a_local_job_sees_the_cores_that_it_states(pool):
    program = "executable = /usr/bin/env\narguments = -i nproc"
    pool.submit(f"universe = local\n{program}\nrequest_cpus = 1\noutput = cores\nlog = cores.log\nqueue")
    pool.wait("cores.log")
    assert (pool.work / "cores").read_text() == "1\n"
