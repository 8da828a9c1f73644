"""Borrowed memory, through all the daemons. The machine has 2 cores and 2048 MiB."""

from kuntur.classad import ClassAd
from simulation.pool import minutes
from simulation.users import Plan


def ad_of(job):
    return ClassAd(job.stored.ad)


def test_of_two_jobs_that_do_not_fit_together_the_larger_runs_again_with_a_request_that_fits(pool):
    small, large = (pool.submit(runs_for=60, uses=uses, commands="max_retries = 0") for uses in (900, 1400))
    pool.run_until(lambda: small.is_completed() and large.is_completed())

    assert (small.times_started, large.times_started) == (1, 2)
    ad = ad_of(large)
    assert (ad.get_int("RequestMemory"), ad.get_int("NumJobCompletions")) == (1750, 1)
    assert "asked for 128 MiB of memory and used 1,400 MiB" in ad.get_str("VacateReason")


def test_a_job_that_asked_for_the_room_takes_it_back(pool):
    borrower = pool.submit(runs_for=minutes(30), uses=1500)
    pool.advance(10)
    newcomer = pool.submit(owner="bob", memory=1024)
    pool.run_until(newcomer.is_running, within=5)

    assert not borrower.runs and ad_of(borrower).get_int("RequestMemory") == 1875
    pool.run_until(borrower.is_completed)
    assert borrower.times_started == 2


def test_a_job_that_would_not_fit_anyway_takes_nothing_back(pool):
    borrower = pool.submit(runs_for=minutes(5), uses=1500)
    pool.advance(10)
    newcomer = pool.submit(memory=1024, cpus=2)
    pool.run_until(newcomer.is_completed)
    assert borrower.times_started == 1


def test_the_jobs_of_one_cluster_take_nothing_back_from_each_other(pool):
    plan = Plan(count=2, runs_for=minutes(5), memory=768, uses=1500, commands="hold = $(Process) == 1")
    first, second = pool.submit_many(plan)
    pool.advance(10)
    second.ask_to("release")
    pool.run_until(second.is_completed)
    assert (first.times_started, second.times_started) == (1, 1)


def test_a_job_that_outgrows_one_machine_goes_to_a_larger_one(pool):
    job = pool.submit(runs_for=60, uses=3000)
    pool.run_until(job.is_running)
    large = pool.add_startd(cpus=4)
    pool.run_until(job.is_completed)
    assert job.machines == [pool.startd, large]


def test_a_job_that_outgrows_every_machine_is_held_and_waits_for_a_larger_one_once_released(pool):
    job = pool.submit(runs_for=60, uses=3000)
    pool.run_until(job.is_held, within=5)
    ad = ad_of(job)
    assert (ad.get_int("HoldReasonCode"), ad.get_int("HoldReasonSubCode"), job.times_started) == (34, 102, 1)
    assert "RequestMemory 2048 && condor_release" in ad.get_str("HoldReason")

    job.ask_to("release")
    pool.advance(minutes(5))
    assert not job.is_held() and job.times_started == 1
    pool.add_startd(cpus=4)
    pool.run_until(job.is_completed)


def test_local_jobs_are_charged_even_across_a_restart_of_the_negotiator(pool):
    def cores_charged():
        submitters = pool.negotiator.core.market.ledger.submitters
        return {name.partition("@")[0]: each.account.weight for name, each in submitters.items()}

    job = pool.submit(runs_for=minutes(5), commands="universe = local\naccounting_group_user = bob")
    pool.advance(10)
    assert cores_charged() == {"alice": 1}
    pool.negotiator.crash()
    pool.negotiator.restart()
    pool.advance(10)
    assert cores_charged() == {"alice": 1}
    pool.run_until(job.is_completed)
    pool.advance(1)
    assert cores_charged() == {"alice": 0}
