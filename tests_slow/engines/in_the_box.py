"""Run by test_htcondor.py, beside a live HTCondor pool."""

import os
import subprocess
from pathlib import Path

import pytest
from pool import Pool, until

BUNDLE = Path("kuntur-bundle.tar.gz").resolve()
DIRECT = "grid_resource = batch condor\nrequest_memory = 64\nlog = job.log\n"


def htcondor(command, *words):
    return subprocess.check_output([f"/usr/bin/{command}", *words], text=True).split()


@pytest.fixture
def home(tmp_path, monkeypatch):
    subprocess.run(["tar", "-xzf", BUNDLE, "-C", tmp_path], check=True)
    monkeypatch.setenv("PATH", f"{tmp_path}/kuntur/bin", prepend=os.pathsep)
    knobs = f"BATCH_HTCONDOR_CONFIG = {os.environ['CONDOR_CONFIG']}\nBATCH_STAGING_DIR = {tmp_path}/staging"
    with Pool(tmp_path / "home", knobs, "MASTER COLLECTOR NEGOTIATOR SCHEDD") as pool:
        yield pool
        until(lambda: not pool.out("condor_q", "-af", "ClusterId"), "the queue at home to empty", 180, 1)
    assert not htcondor("condor_q", "-af", "ClusterId") and not list((tmp_path / "staging").iterdir())


def history(pool, job, *attributes):
    return until(lambda: pool.out("condor_history", str(job), "-af", *attributes), "its end", 240, 1).split()


def test_a_glidein_from_the_bundle_runs_jobs_inside_an_htcondor_slot(home):
    jobs = "shell = pwd\noutput = $(Process).out\nlog = job.log\nrequest_memory = 16\nqueue 20"
    home.submit(jobs)
    flags = ["--cpus", "2", "--memory", "256M", "--idle", "10s", "--bundle", str(BUNDLE)]
    home.run("kuntur", "glidein", "--on", "htcondor", *flags)
    home.wait("job.log", 300)
    assert home.out("condor_status", "-constraint", "PartitionableSlot", "-af", "TotalCpus") == "2"
    execute = htcondor("condor_config_val", "EXECUTE")[0]
    assert all((home.work / f"{number}.out").read_text().startswith(execute) for number in range(20))


def test_a_job_goes_straight_to_htcondor_with_its_files_and_exit_code(home):
    home.write("in.txt", "from home\n")
    home.write("job.sh", '#!/bin/sh\ntr a-z A-Z <in.txt >made; echo "$1"; exit 3')
    job = home.submit(
        f"{DIRECT}executable = job.sh\narguments = $(DOLLAR)(x)\ntransfer_input_files = in.txt\n"
        "output = out\nqueue"
    )
    killed = home.submit(f"{DIRECT}shell = kill -9 $(DOLLAR)$(DOLLAR)\nqueue")
    assert history(home, job, "ExitCode") == ["3"]
    assert [(home.work / name).read_text() for name in ("out", "made")] == ["$(x)\n", "FROM HOME\n"]
    assert history(home, killed, "ExitSignal") == ["9"]


def test_a_hold_there_shows_here_and_a_removal_here_reaches_there(home):
    held = home.submit(f"{DIRECT}shell = sleep 999\nqueue")
    (there,) = until(lambda: htcondor("condor_q", "-run", "-af", "ClusterId"), "it to run", 180, 1)
    htcondor("condor_hold", there, "-reason", "over\tthe limit")
    until(lambda: "the limit" in home.out("condor_q", str(held), "-af", "HoldReason"), "the hold", 180, 1)
    home.submit(f"{DIRECT}shell = sleep 999\nqueue")
    until(lambda: htcondor("condor_q", "-run", "-af", "ClusterId"), "another to run", 180, 1)
    home.run("condor_rm", "-all")
