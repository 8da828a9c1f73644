"""A glidein's script, started by hand where a batch system would start it."""

import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from pool import CLOCK, Pool, processes, until

from kuntur.config import Config, load_config
from kuntur.federation.glidein.allocation import end_time, resource_knobs
from kuntur.federation.glidein.launching import SCRIPT, make_kit
from kuntur.federation.glidein.orders import Orders
from kuntur.federation.glidein.terms import Terms, execute_config, only_for
from kuntur.startd.policy import hides_home
from kuntur.submit.context import login_name
from kuntur.wire.trust.wallet import read_tokens

TERMS = Terms("trial", "batch slurm", cpus=2, memory=500, seconds=600, idle_seconds=600)
SLEEPER = "executable = /bin/sleep\ntransfer_executable = false\nrequest_memory = 16\narguments = "


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with Pool(tmp_path_factory.mktemp("home"), daemons="MASTER COLLECTOR NEGOTIATOR SCHEDD") as pool:
        yield pool


@pytest.fixture
def node(tmp_path, home):
    (tmp_path / "tmp").mkdir()
    yield tmp_path
    home.run("condor_rm", "-all", check=False)


def kit(home, **changes):
    return Path(make_kit(load_config(environ=home.env), replace(TERMS, **changes)))


@contextmanager
def flying(folder, node, **variables):
    variables = {"PATH": os.defpath, "TMPDIR": str(node / "tmp")} | CLOCK | variables
    command = ["sh", folder / SCRIPT, "1.0"]
    with subprocess.Popen(command, cwd=node, env=variables, stderr=subprocess.PIPE, text=True) as pilot:
        try:
            yield pilot
        finally:
            pilot.terminate()


def slots(home, *attributes):
    return home.out("condor_status", "-constraint", "PartitionableSlot", "-af", *attributes).split()


def status(home, cluster):
    return home.out("condor_q", str(cluster), "-af", "JobStatus")


def test_a_glidein_offers_its_allocation_takes_only_what_fits_and_leaves_nothing(home, node):
    too_long = home.submit(f"{SLEEPER}0\nallowed_execute_duration = 700\nqueue")
    fitting = home.submit(f"{SLEEPER}600\nallowed_execute_duration = 300\nqueue")
    allocation = {"SLURM_CPUS_ON_NODE": "3", "SLURM_MEM_PER_NODE": "1256", "_CONDOR_NUM_CPUS": "99"}
    with flying(kit(home), node, **allocation) as pilot:
        until(lambda: status(home, fitting) == "2", "the job that fits to start", 120)
        assert slots(home, "TotalCpus", "TotalMemory", "GLIDEIN_Site") == ["3", "1000", "trial"]
        (token,) = read_tokens(str(next(node.glob("tmp/*/spool/keys/tokens.d/glidein"))))
        scopes = token.claims["scope"].replace("condor:/", "").split()
        assert sorted(scopes) == ["ADVERTISE_MASTER", "ADVERTISE_STARTD", "READ"]
        assert token.claims["exp"] - token.claims["iat"] <= 13 * 3600
        assert not any(token.text in command for _, command in processes().values())
        pilot.terminate()
        assert pilot.wait(120) == 0
    until(lambda: status(home, fitting) == "1" and not slots(home, "Name"), "its job to be requeued")
    assert home.out("condor_q", str(too_long), "-af", "NumJobStarts") == "0"
    assert not list((node / "tmp").iterdir())


def test_a_pilot_that_is_killed_takes_its_daemons_along_and_the_next_removes_its_folder(home, node):
    with flying(kit(home), node) as pilot:
        until(lambda: slots(home, "Name"), "the glidein to join", 120)
        pilot.send_signal(signal.SIGKILL)
        until(lambda: not slots(home, "Name"), "its daemons to end")
    assert len(list((node / "tmp").iterdir())) == 1
    with flying(kit(home, idle_seconds=3), node) as pilot:
        assert pilot.wait(120) == 0, pilot.stderr.read()
    assert not list((node / "tmp").iterdir())


def test_a_glidein_that_cannot_start_says_why(home, node):
    revoked = kit(home)
    home.run("condor_token_revoke", revoked.name)
    (node / "bundle.tar.gz").write_text("no archive")
    reasons = {
        "has been revoked": revoked,
        "START is not a valid expression": kit(home, extra_config="START = (("),
        "cannot unpack the bundle": kit(home, bundle=str(node / "bundle.tar.gz")),
    }
    for reason, folder in reasons.items():
        with flying(folder, node) as pilot:
            assert pilot.wait(120) == 1
            assert reason in pilot.stderr.read().partition("The glidein failed: ")[2]
        assert not list((node / "tmp").iterdir())


def test_an_allocation_is_read_from_the_slot_or_from_slurm(tmp_path):
    orders = Orders("", {}, "m", 3600, 60, cpus=2, memory=100, gpus=2)
    (tmp_path / "ad").write_text("Cpus = 4\nTotalCpus = 64\nMemory = 2304\nDisk = 5000\n")
    in_slot = resource_knobs(orders, {"_CONDOR_MACHINE_AD": f"{tmp_path}/ad", "CUDA_VISIBLE_DEVICES": "0,2"})
    assert [in_slot[knob] for knob in ("NUM_CPUS", "MEMORY", "DISK")] == ["4", "2048", "5000"]
    assert in_slot["MACHINE_RESOURCE_GPUs"] == "CUDA0, CUDA2"
    assert resource_knobs(orders, {"SLURM_MEM_PER_CPU": "1000"})["MEMORY"] == "1744"
    assert resource_knobs(replace(orders, gpus=0), {"CUDA_VISIBLE_DEVICES": "10000"}) == {
        "NUM_CPUS": "2",
        "MEMORY": "100",
        "STARTD_DETECT_GPUS": "false",
    }
    assert (end_time(orders, 1000, {}), end_time(orders, 1000, {"SLURM_JOB_END_TIME": "2000"})) == (
        4600,
        2000,
    )


def test_a_glidein_hides_its_home_folder_if_it_takes_other_peoples_jobs_and_shares_no_files():
    def hides(**changes):
        pool = Config.from_text("FILESYSTEM_DOMAIN = lab.example\n")
        return hides_home(Config.from_text(execute_config(replace(TERMS, **changes), pool, {}), "STARTD"))

    assert hides(start="true") and hides(start=only_for([login_name(), "guest"]))
    assert not hides(start=only_for([login_name()])) and not hides(shared_files=True)
