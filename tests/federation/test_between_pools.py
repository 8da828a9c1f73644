"""Forwarding between two live pools, beyond the scenarios. `make test-hosts` covers trust and partitions."""

import os
import signal

import pytest
from pool import PERSONAL, Pool, until

from kuntur.config import Config
from kuntur.errors import KunturError
from kuntur.submit import Description

SCRIPT = '#!/bin/sh\necho ran >>"$1"\nmkdir made\ncat data/in >made/out\necho said\nexit 3\n'
FILES = (
    "executable = job.sh\narguments = $(runs)\ntransfer_input_files = data\ntransfer_output_files = made\n"
    "output = said\nlog = log\nrequest_memory = 16\nrequest_disk = 1024\n"
)


@pytest.fixture(scope="module")
def pools(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pools")
    rule = "SUBMIT_REQUIREMENT_NAMES = Polite\nSUBMIT_REQUIREMENT_Polite = Rude =!= true\n"
    with Pool(folder / "away", f"SCHEDD_NAME = away@x\nNUM_CPUS = 2\n{rule}") as away:
        resource = f"condor away@x {away.collector}"
        routes = (
            f'JOB_ROUTER_ENTRIES = [ Name = "Out"; MaxJobs = 1; GridResource = "{resource}"; '
            "Requirements = target.WantJobRouter is true ]\nSTART = false"
        )
        with Pool(folder / "home", routes, f"{PERSONAL} JOB_ROUTER") as home:
            home.resource = f"grid_resource = {resource}\n"
            home.write("job.sh", SCRIPT)
            yield home, away


def submit(home, name, text, *flags):
    home.write(f"{name}/data/in", f"for {name}\n")
    text = f"runs = {home.work}/{name}/runs\ninitialdir = {name}\n{FILES}{text}\nqueue"
    return str(home.submit(text, *flags))


def results(home, name):
    return [(home.work / name / file).read_text() for file in ("runs", "made/out", "said")]


def attribute(pool, job, name):
    return pool.out("condor_q", job, "-af", name)


def test_a_job_completes_once_though_its_grid_manager_is_killed(pools):
    home, away = pools
    job = submit(home, "killed", home.resource + 'remote_Colour = "red"')
    os.kill(until(lambda: home.pid("gridmanager"), "the grid manager"), signal.SIGKILL)
    home.wait("killed/log", 120)
    assert results(home, "killed") == ["ran\n", "for killed\n", "said\n"]
    assert until(lambda: home.out("condor_history", job, "-af", "ExitCode"), "its history") == "3"
    assert away.out("condor_history", "-constraint", 'Colour == "red"', "-af", "JobStatus") == "4"


def test_a_spooled_job_is_routed_onwards_and_its_output_waits_in_the_spool(pools):
    home, _ = pools
    job = submit(home, "spooled", "+WantJobRouter = true", "-spool")
    (home.work / "spooled/data/in").unlink()
    until(lambda: attribute(home, job, "JobStatus") == "4", "the job to complete", 120)
    assert not (home.work / "spooled/said").exists()
    home.run("condor_transfer_data", job)
    assert results(home, "spooled") == ["ran\n", "for spooled\n", "said\n"]


def test_why_follows_a_routed_job_to_the_far_pools_reason(pools):
    home, away = pools
    job = submit(home, "large", "+WantJobRouter = true\nrequest_cpus = 64")
    answer = until(
        lambda: "64" in (said := home.out("kuntur", "why", job)) and "away@x" in said and said,
        "the far reason",
        120,
    )
    assert "The router sent it via Out" in answer
    assert home.out("condor_router_q", "-S").splitlines()[1].split()[:4] == ["1", "I", "Out", "condor"]
    assert home.out("condor_router_q", "-route", "Out", "-af", "RoutedFromJobId") == f"{job}.0"
    behind = submit(home, "behind", "+WantJobRouter = true")
    assert "It matches the route Out, which is full: MaxJobs = 1." in home.out("kuntur", "why", behind)
    home.run("condor_rm", behind, job)
    until(lambda: not attribute(home, job, "JobStatus"), "the removal to be confirmed", 120)
    assert away.out("condor_q", "-allusers", "-af", "JobStatus") == ""


def test_what_cannot_mend_by_waiting_holds_the_job_with_the_cause(pools):
    home, _ = pools
    causes = {
        submit(home, "rude", home.resource + "+Rude = true"): "SUBMIT_REQUIREMENT_Polite",
        submit(home, "odd", f'{home.resource}+GridResource = "carrier pigeon"'): "the type 'carrier'",
        (lost := submit(home, "lost", home.resource + "hold = true")): "lost/data",
    }
    (home.work / "lost/data").rename(home.work / "lost/elsewhere")
    home.run("condor_release", lost)
    for job, cause in causes.items():
        until(lambda: cause in attribute(home, job, "HoldReason"), f"a hold for {cause}", 120)  # noqa: B023


def built(text):
    description = Description.from_text(
        f"executable = /bin/true\n{text}\nqueue", Config.from_text("", "TOOL"), cwd="/", environ={}
    )
    return description.build(lambda: 1)[0]["ad"], [str(warning) for warning in description.warnings]


def test_remote_attributes_need_no_plus_and_a_grid_resource_no_universe():
    ad, warnings = built(
        "grid_resource = condor a b\nremote_requirements = True\nremote_ShouldTransferFiles = YES\n"
        "remote_Cmd = /opt/bin/run\nremote_request_memory = 5"
    )
    names = ("JobUniverse", "remote_requirements", "remote_ShouldTransferFiles", "remote_Cmd")
    assert [ad[name] for name in names] == ["9", "true", '"YES"', '"/opt/bin/run"']
    assert len(warnings) == 1
    assert "remote_RequestMemory" in warnings[0]


@pytest.mark.parametrize(
    ("resource", "complaint"),
    [("condor alone", "must name a schedd and its pool"), ("arc ce", "of the type arc")],
)
def test_a_resource_that_cannot_be_used_is_refused_at_its_line(resource, complaint):
    with pytest.raises(KunturError, match=f":2: .*{complaint}"):
        built(f"grid_resource = {resource}")


@pytest.mark.parametrize("stopped_at", ["home", "away"])
def test_a_job_that_is_stopped_on_either_side_brings_its_stdout_home(pools, stopped_at):
    home, away = pools
    home.write("slow.sh", '#!/bin/sh\necho so far\ntouch "$1"\nexec sleep 300\n')
    job = submit(home, stopped_at, f"{home.resource}executable = slow.sh")
    until((home.work / stopped_at / "runs").exists, "its start", 120)
    if stopped_at == "home":
        home.run("condor_rm", job)
        home.wait("home/log", 120)
    else:
        away.run("condor_hold", "-all")
    said = home.work / stopped_at / "said"
    assert until(lambda: said.exists() and said.read_text(), "its stdout", 120) == "so far\n"
    until(lambda: not away.out("condor_q", "-allusers", "-af", "JobStatus"), "the copy to go", 120)
