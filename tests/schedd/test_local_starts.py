from collections import Counter

import pytest
from schedd.bench import ANA, BO, Bench

from kuntur.errors import KunturError
from kuntur.jobs.codes import Status
from kuntur.schedd.effects import LOCAL_LINK
from kuntur.wire.messages.pool import Demand
from kuntur.wire.messages.runs import Ended, Outcome, Progress

LOCAL, SCHEDULER = {"JobUniverse": "12"}, {"JobUniverse": "7"}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, "LOCAL_UNIVERSE_CPUS = 4\n")


def running(bench, owner=None):
    jobs = bench.core.shadows.running_jobs()
    return [job for job in jobs if owner in (None, job.cluster.owner)]


def report(bench, job, kind, *fields):
    bench.core.on_startd_message(LOCAL_LINK, kind(job.run.claim, job.run_id, *fields), bench.now)
    bench.settle()


def spend(bench, seconds, cores):
    bench.advance(seconds)
    for job in running(bench):
        total = job.ad.get_float("RemoteUserCpu", 0.0) + cores * seconds
        report(bench, job, Progress, {"RemoteUserCpu": str(total)})


def charged(bench):
    demands = (each for each in bench.to_collector if isinstance(each, Demand))
    return [demand.local_use for demand in demands if demand.local_use is not None][-1]


@pytest.mark.parametrize("universe", [LOCAL, SCHEDULER])
def test_users_come_to_share_the_cores_equally_and_are_charged(bench, universe):
    bench.submit([{}] * 40, **universe)
    assert len(running(bench)) == 4
    bench.submit([{}] * 40, caller=BO, **universe)
    assert len(running(bench, "bo")) == 1
    for _ in range(6):
        spend(bench, 40, cores=1)
        report(bench, running(bench, "ana")[0], Ended, Outcome.EXITED, 0)
    assert Counter(job.cluster.owner for job in running(bench)) == {"ana": 2, "bo": 2}
    assert charged(bench) == {str(ANA): 2, str(BO): 2}


def test_a_large_job_is_not_passed_by_small_ones_and_may_ask_for_more_than_there_is(bench):
    first = bench.submit(**LOCAL)
    large = bench.submit(RequestCpus="64", **LOCAL)
    bench.submit(**LOCAL)
    assert running(bench) == [first]
    report(bench, first, Ended, Outcome.EXITED, 0)
    assert running(bench) == [large]


def test_jobs_that_only_wait_let_others_start_up_to_a_limit_that_spares_a_dags_nodes(bench):
    bench.submit([{}] * 40, **LOCAL)
    spend(bench, 31, cores=0)
    assert len(running(bench)) == 8
    for _ in range(5):
        spend(bench, 31, cores=0)
    assert len(running(bench)) == 16
    assert bench.submit(DAGManJobId="1", **LOCAL).status == Status.RUNNING


def test_a_dags_nodes_that_only_wait_are_bounded_apart_from_its_services(bench):
    bench.submit([{}] * 20, DAGManJobId="1", DAGManServiceNode="true", **LOCAL)
    bench.submit([{}] * 40, DAGManJobId="1", **LOCAL)
    for _ in range(11):
        spend(bench, 31, cores=0)
    assert Counter("DAGManServiceNode" in job.ad for job in running(bench)) == {True: 20, False: 16}


def test_jobs_that_poll_for_another_do_not_keep_it_from_starting(bench):
    bench.submit([{}] * 4, **SCHEDULER)
    awaited = bench.submit(**SCHEDULER)
    spend(bench, 31, cores=0.3)  # as busy jobs get on a crowded machine
    assert awaited.status == Status.IDLE
    spend(bench, 31, cores=0.1)
    assert awaited.status == Status.RUNNING


def test_dagman_never_waits_and_is_charged_for_what_it_uses(bench):
    bench.submit([{}] * 10, caller=BO, Cmd='"/bin/other"', **SCHEDULER)
    assert bench.submit(caller=BO, Cmd='"condor_dagman"', **SCHEDULER).status == Status.RUNNING
    bench.submit([{}] * 10, Cmd='"/usr/bin/condor_dagman"', **SCHEDULER)
    assert len(running(bench, "ana")) == 10 and str(ANA) not in charged(bench)
    assert bench.submit(caller=BO, **LOCAL).status == Status.RUNNING
    spend(bench, 40, cores=0.2)
    assert charged(bench)[str(ANA)] == 2


def test_a_scheduled_job_is_not_made_late(bench):
    bench.submit([{}] * 4, **LOCAL)
    assert bench.submit(DeferralTime=str(int(bench.now.wall) + 60), **LOCAL).status == Status.RUNNING
    assert charged(bench) == {str(ANA): 4}


def test_a_limit_that_would_start_nothing_is_refused(tmp_path):
    with pytest.raises(KunturError, match="LOCAL_UNIVERSE_CPUS = 0 would let no job start"):
        Bench(tmp_path, "LOCAL_UNIVERSE_CPUS = 0")
