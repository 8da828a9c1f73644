"""What a policy sees of a run that is under way."""

import pytest
from schedd.bench import Bench

from kuntur.classad import ClassAd
from kuntur.daemon.clock import Now
from kuntur.jobs.codes import Status, Universe
from kuntur.wire.messages.runs import Outcome, Progress

LONG_LEASE = {"JobLeaseDuration": "1e6"}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def report(bench, run, **attributes):
    bench.tell(Progress(run.claim, run.run, attributes))


@pytest.mark.parametrize("universe", [Universe.VANILLA, Universe.LOCAL, Universe.SCHEDULER])
def test_a_sites_rule_on_run_time_fires_before_any_report(tmp_path, universe):
    rule = "SYSTEM_PERIODIC_HOLD = RemoteWallClockTime > 90\n"
    rule += "SYSTEM_PERIODIC_HOLD_REASON = string(int(RemoteWallClockTime))"
    bench = Bench(tmp_path, rule)
    job = bench.submit(JobUniverse=f"{universe:d}", **LONG_LEASE)
    if universe is Universe.VANILLA:
        bench.advance(600)
        bench.offer()
    bench.advance(60)
    assert job.status == Status.RUNNING and not job.ad.get_int("RemoteWallClockTime", 0)
    bench.advance(60)
    assert (job.status, job.ad.get_str("HoldReason")) == (Status.HELD, "120")


def test_processor_time_adds_up_over_runs_while_they_last(bench):
    job = bench.submit(PeriodicHold="CumulativeRemoteUserCpu > 10")
    run = bench.start()
    report(bench, run, RemoteUserCpu="4.0")
    bench.end(run, Outcome.EVICTED, attributes={"RemoteUserCpu": "6.0"}, closing=True)
    report(bench, run := bench.start(), RemoteUserCpu="3.0")
    assert job.status == Status.RUNNING
    report(bench, run, RemoteUserCpu="5.0")
    assert (job.status, job.ad.get_float("CumulativeRemoteUserCpu")) == (Status.HELD, 11.0)


def test_the_rules_are_looked_at_once_more_at_the_exit(bench):
    bench.submit(PeriodicRemove="RemoteWallClockTime > 5")
    run = bench.start()
    bench.advance(10)
    bench.end(run)
    assert ClassAd(bench.history()[0].ad).get_int("JobStatus") == Status.REMOVED


def test_a_checkpoint_commits_the_time_so_far_and_restarts_the_execute_limit(bench):
    job = bench.submit(AllowedExecuteDuration="100", **LONG_LEASE)
    run = bench.start()
    bench.advance(90)
    report(bench, run, JobCurrentCheckpoints="1")
    bench.advance(90)
    report(bench, run, JobCurrentCheckpoints="1")
    assert (job.status, job.ad.get_int("CommittedTime")) == (Status.RUNNING, 90)
    bench.advance(11)
    assert job.status == Status.HELD
    bench.end(run, Outcome.EVICTED)
    assert [job.ad.get_int(name) for name in ("CommittedTime", "RemoteWallClockTime")] == [90, 191]


def test_the_execute_limit_ends_with_the_program(bench):
    bench.submit(AllowedExecuteDuration="100", **LONG_LEASE)
    run = bench.start()
    bench.advance(90)
    report(bench, run, JobCurrentStartTransferOutputDate="1")
    bench.advance(90)
    bench.end(run)
    assert ClassAd(bench.history()[0].ad).get_int("JobStatus") == Status.COMPLETED


def test_a_waiting_jobs_dates_follow_the_clock_if_its_policy_reads_them(bench):
    job = bench.submit(PeriodicRemove="time() - QDate > 86400 * 36500")
    bench.now = Now(bench.now.wall + 86400, bench.now.steady)
    bench.advance(5)
    assert bench.now.wall - job.ad.get_int("QDate") == 5
