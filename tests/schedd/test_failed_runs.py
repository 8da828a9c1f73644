"""Runs that fail by the machine's fault, on the schedd's side."""

import errno

import pytest
from schedd.bench import Bench

from kuntur.classad import ClassAd
from kuntur.jobs.codes import HoldCode, Status
from kuntur.wire.messages.pool import Blame
from kuntur.wire.messages.runs import Failure, Outcome

FULL = Failure("run", "machine", "/scratch was full", 0, errno.ENOSPC, retry=True, disk_full=True)
NO_OUTPUT = Failure("stage-out", "job", "there is no result.txt", HoldCode.OUTPUT_TRANSFER, errno.ENOENT)
ONE_RETRY = {"JobMaxRetries": "1", "OnExitRemove": "NumJobCompletions > JobMaxRetries || ExitCode =?= 0"}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def fail(bench, failure=None, startd="one", **usage):
    outcome = Outcome.FAILED if failure else Outcome.EXITED
    run = bench.start(startd)
    bench.end(run, outcome, startd, exit_code=1, failure=failure, attributes=usage, closing=True)
    bench.advance(3)


def blamed(bench):
    return [one.startd for one in bench.to_collector if isinstance(one, Blame)]


def test_a_full_disk_spends_no_retry_and_gives_no_exit_code(bench):
    job = bench.submit(RequestDisk="1024", PeriodicHold="ExitCode =?= 1")
    for _ in range(4):
        fail(bench, FULL, DiskUsage="10")
    assert job.status == Status.IDLE and job.ad.evaluate("FailedOnStartds") == ["one"]
    bench.end(bench.start("two"), startd="two")
    ad = ClassAd(bench.history()[0].ad)
    assert (ad.get_int("ExitCode"), ad.get_int("NumJobCompletions"), blamed(bench)) == (0, 1, [])


@pytest.mark.parametrize(("used", "runs", "blame"), [("5000", 3, "job"), ("10", 6, "machine")])
def test_a_job_that_always_finds_the_disk_full_is_held_in_the_end(bench, used, runs, blame):
    job = bench.submit(RequestDisk="1024")
    for _ in range(2):
        for _ in range(runs):
            assert job.status == Status.IDLE
            fail(bench, FULL, DiskUsage=used)
        assert [job.ad.evaluate(name) for name in ("HoldReasonCode", "HoldReasonSubCode")] == [34, 104]
        assert "request_disk" in job.ad.get_str("HoldReason") and job.ad.get_str("FailureBlame") == blame
        bench.act("release")


def test_a_crash_that_leaves_no_output_uses_its_retries_before_it_is_held(bench):
    job = bench.submit(**ONE_RETRY)
    fail(bench, NO_OUTPUT)
    assert job.status == Status.IDLE and job.ad.evaluate("FailedOnStartds") == ["one"]
    fail(bench, NO_OUTPUT, "two")
    assert job.ad.get_int("HoldReasonCode") == HoldCode.OUTPUT_TRANSFER


def test_the_retry_of_a_dag_node_avoids_the_machine_and_shows_its_fault(bench):
    node = {"DAGManJobId": "7", "DAGNodeName": '"fit"'}
    bench.submit(**node)
    fail(bench)
    retry = bench.submit(**node)
    assert retry.ad.evaluate("FailedOnStartds") == ["one"]
    bench.end(bench.start("two"), startd="two")
    assert blamed(bench) == ["one"]
    assert "FailedOnStartds" not in bench.submit(**node).ad


def test_a_release_by_policy_avoids_the_machine_and_one_by_a_person_does_not(bench):
    job = bench.submit(OnExitHold="ExitCode != 0", PeriodicRelease="NumHolds < 2")
    fail(bench)
    bench.advance(60)
    assert job.status == Status.IDLE and job.ad.evaluate("FailedOnStartds") == ["one"]
    fail(bench, startd="two")
    bench.act("release")
    assert "FailedOnStartds" not in job.ad
    bench.end(bench.start("three"), startd="three")
    assert blamed(bench) == []


def test_the_last_retry_goes_on_waiting_while_its_users_jobs_run_elsewhere(bench):
    bench.submit(JobLeaseDuration="1e6")
    bench.start("two")
    job = bench.submit(**ONE_RETRY)
    fail(bench)
    for _ in range(3):
        bench.advance(1200)
    assert job.ad.evaluate("FailedOnStartds") == ["one"]
