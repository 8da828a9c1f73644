"""Transfers as a user meets them, through submit files and commands."""

import os
import re

import pytest
from desk import Desk, Status
from pool import until
from transfer.test_archives import tar
from transfer.web_site import Site

SENT = "should_transfer_files = YES\n"


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("pool"), "NUM_CPUS = 4\nURL_TRANSFER_BACKOFF = 0.01")
    desk.env = {name: value for name, value in desk.env.items() if not name.lower().endswith("_proxy")}
    with desk:
        yield desk


@pytest.fixture
def desk(pool, tmp_path):
    with pool.inside(tmp_path):
        yield pool


def test_an_archive_from_a_shaky_server_is_unpacked_even_on_a_shared_file_system(desk):
    with Site() as site:
        site.files["/t.tgz"] = tar(("bin/tool", b"#!/bin/sh\necho unpacked\n"), compression="gz")
        site.mishaps = [503, "truncate"]
        url = site.url.replace("http", "http+tar")
        desk.succeeded(desk.shell("bin/tool", f"transfer_input_files = {url}/t.tgz"))
    assert desk.lines("job.out") == ["unpacked"]


def test_streamed_output_can_be_read_while_the_job_runs(desk):
    job = desk.shell(f"echo early; {desk.gate()}; echo late", f"{SENT}stream_output = true")
    assert desk.written("job.out") == ["early"]
    desk.open()
    desk.succeeded(job)
    assert desk.lines("job.out") == ["early", "late"]


def test_a_vacated_job_finds_what_it_saved_and_the_spool_is_then_emptied(desk):
    body = f"""
        [ -e saved ] && exec echo resumed
        trap 'touch saved; exit 1' TERM
        echo first; echo up > {desk.path("up")}; {desk.gate()}
    """
    job = desk.shell(body, f"{SENT}when_to_transfer_output = ON_EXIT_OR_EVICT")
    desk.written("up")
    desk.run("condor_vacate_job", str(job))
    desk.succeeded(job)
    assert desk.lines("job.out") == ["first", "resumed"]
    until(lambda: not any(names for _, _, names in os.walk(desk.home / "spool/files")), "an empty spool")


def test_a_job_removed_during_a_stalled_download_leaves_at_once(desk):
    with Site() as site:
        site.files["/a"], site.mishaps = b"never whole", ["stall"]
        job = desk.shell("true", f"{SENT}transfer_input_files = {site.url}/a")
        until(lambda: site.requests, "the download to start")
        desk.run("condor_rm", str(job))
        assert desk.ended(job)["JobStatus"] == Status.REMOVED
        assert len(site.requests) == 1


def test_a_spooled_job_can_ask_to_leave_the_queue_once_its_outputs_are_fetched(desk):
    commands = "transfer_output_files = d\nleave_in_queue = JobStatus == 4 && StageOutFinish =?= undefined"
    job = desk.shell("mkdir -p d/empty; echo made > d/a", commands, "-spool")
    desk.reaches(job, Status.COMPLETED)
    desk.run("condor_transfer_data", "-all")
    assert desk.lines("d/a") == ["made"] and (desk.work / "d/empty").is_dir()
    until(lambda: not desk.queue(job), "the job to leave the queue")


def test_spooling_goes_on_when_earlier_jobs_with_the_same_input_have_left_the_queue(desk):
    cluster = desk.submit("executable = /bin/true\nleave_in_queue = false\nqueue 60", "-spool")
    codes = ("condor_history", str(cluster), "-af", "ExitCode")
    until(lambda: desk.out(*codes).split() == ["0"] * 60, "every job to complete")


@pytest.mark.parametrize(("arguments", "said"), [([], "did not specify"), (["999"], "no such job")])
def test_transfer_data_says_when_there_is_nothing_to_fetch(desk, arguments, said):
    refused = desk.run("condor_transfer_data", *arguments, check=False)
    assert refused.returncode == 1 and said in refused.stderr


def test_jobs_that_write_one_name_at_once_on_a_shared_file_system_keep_their_own_results(desk):
    body = f'mkdir -p out; echo "$1" >out/fit; echo "$1" >>{desk.path("up")}; {desk.gate()}'
    remaps = 'transfer_output_remaps = "out/fit = results/$(Process)"'
    cluster = desk.shell(body, f"{remaps}\narguments = $(Process)", queue="3")
    desk.written("up", 3)
    desk.open()
    desk.all_ended(cluster, 3)
    assert [desk.lines(f"results/{number}") for number in range(3)] == [["0"], ["1"], ["2"]]


def test_a_held_jobs_output_is_replaced_by_its_next_runs_before_that_is_logged_as_removed(desk):
    body = (
        f"echo up >>{desk.path('runs')}; cat {desk.path('runs')}; echo up >>{desk.path('up')}; {desk.gate()}"
    )
    job = desk.shell(body, f"{SENT}want_graceful_removal = false")
    desk.written("up")
    desk.run("condor_hold", str(job))
    assert desk.written("job.out") == ["up"]
    desk.run("condor_release", str(job))
    desk.written("up", 2)
    desk.run("condor_rm", str(job))
    desk.wait("job.log")
    assert desk.lines("job.out") == ["up", "up"]


def test_kuntur_run_and_why_name_what_an_explicit_yes_left_behind(desk):
    desk.script("job.sh", '[ "$1" = 0 ] || { mkdir out; echo 42 >out/answer; }')
    desk.write("job.sub", f"executable = job.sh\narguments = $(Process)\n{SENT}queue 2\n")
    desk.write("flow.dag", "JOB a job.sub\n")
    said = desk.out("kuntur", "run", "job.sub")
    (cluster,) = re.findall(r"Job (\d+)\.1 wrote files that were not brought back: out/answer\n", said)
    assert "out/answer" in desk.out("kuntur", "why", cluster)
    assert desk.out("kuntur", "run", "flow.dag").count("out/answer") == 1
