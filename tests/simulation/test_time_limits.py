"""Limits on run time, and the accounts of it, across suspensions, restarts and clocks that are set."""

import pytest

from kuntur.classad import ClassAd
from simulation.pool import hours, minutes

NEXTFLOW = "periodic_remove = (RemoteWallClockTime - CumulativeSuspensionTime) > 300"
LIMITS = (
    NEXTFLOW,
    "periodic_remove = JobStatus == 2 && time() - JobCurrentStartDate > 300",
    "periodic_hold = JobStatus == 2 && time() - EnteredCurrentStatus > 300",
    "allowed_job_duration = 300",
    "allowed_execute_duration = 300",
)


def stored(job, name):
    return ClassAd(job.stored.ad).get_int(name)


def running(pool, seconds, commands=""):
    job = pool.submit(runs_for=seconds, commands=commands, transfers=False)
    job.removal_asked = "periodic_remove" in commands
    pool.run_until(job.is_running)
    return job


def seconds_until_stopped(pool, job):
    seconds = pool.run_until(lambda: job.is_held() or job.is_removed())
    job.ask_to("remove")
    return seconds


@pytest.mark.parametrize("step", [hours(24), -hours(24)])
def test_limits_fire_on_time_when_the_clock_is_set(pool, step):
    pool.add_startd(cpus=len(LIMITS))
    jobs = [running(pool, hours(1), limit) for limit in LIMITS]
    pool.advance(100)
    pool.schedd.host.wall_offset += step

    pool.advance(195)
    assert all(job.is_running() for job in jobs)
    pool.advance(70)

    assert all(job.is_held() or job.is_removed() for job in jobs)
    assert all(300 <= stored(job, "RemoteWallClockTime") <= 362 for job in jobs)
    for job in jobs:
        job.ask_to("remove")


def test_a_job_that_keeps_its_limit_while_the_schedd_is_down_keeps_its_result(pool):
    pool.add_startd(cpus=len(LIMITS))
    jobs = [running(pool, 200, limit) for limit in LIMITS]

    pool.schedd.crash()
    pool.advance(minutes(10))
    pool.schedd.host.wall_offset += hours(24)
    pool.schedd.restart()
    pool.run_until(lambda: all(job.is_completed() for job in jobs), within=30)

    assert all(199 <= stored(job, "RemoteWallClockTime") <= 202 for job in jobs)


@pytest.mark.parametrize("limit", [NEXTFLOW, LIMITS[3]])
def test_a_job_that_overruns_and_ends_while_the_schedd_is_down_does_not_pass(pool, limit):
    job = running(pool, 400, limit)
    pool.schedd.crash()
    pool.advance(minutes(10))
    pool.schedd.restart()
    assert seconds_until_stopped(pool, job) < 30


@pytest.mark.parametrize("step", [0, hours(24), -hours(24)])
def test_time_runs_on_while_the_schedd_is_down(pool, step):
    job = running(pool, hours(1), "allowed_job_duration = 300")
    pool.schedd.crash()
    pool.advance(100)
    pool.schedd.host.wall_offset += step
    pool.schedd.restart()
    assert 197 <= seconds_until_stopped(pool, job) <= 203


def test_a_suspension_does_not_count_even_while_it_lasts(pool):
    job = running(pool, 200, NEXTFLOW)
    job.ask_to("suspend")
    pool.advance(minutes(5))
    pool.schedd.host.wall_offset -= hours(1)
    pool.advance(minutes(5))
    job.ask_to("continue")
    pool.run_until(job.is_completed, within=210)

    for name in ("CumulativeSuspensionTime", "CommittedSuspensionTime"):
        assert 599 <= stored(job, name) <= 601
    for name in ("RemoteWallClockTime", "CommittedTime", "CommittedSlotTime", "CumulativeSlotTime"):
        assert 799 <= stored(job, name) <= 802


def test_a_suspension_that_the_schedd_never_saw_does_not_count(pool):
    pool.startd.crash()
    policy = "WANT_SUSPEND = true\nSUSPEND = KeyboardIdle < 5\nCONTINUE = KeyboardIdle >= 5"
    desktop = pool.add_startd(knobs=policy)
    job = running(pool, 250, NEXTFLOW)

    pool.schedd.crash()
    desktop.owner_is_typing = True
    pool.advance(minutes(5))
    desktop.owner_is_typing = False
    pool.advance(20)
    pool.schedd.restart()
    pool.run_until(job.is_completed, within=300)

    assert 290 <= stored(job, "CumulativeSuspensionTime") <= 310


def test_earlier_runs_count(pool):
    job = running(pool, hours(1), NEXTFLOW)
    pool.advance(250)
    job.ask_to("vacate")
    assert 50 <= seconds_until_stopped(pool, job) <= 112
    assert job.times_started == 2


def test_a_run_lost_during_an_outage_is_not_charged_for_the_outage(pool):
    job = running(pool, 200, NEXTFLOW)
    pool.schedd.crash()
    pool.startd.crash()
    pool.advance(hours(1))
    pool.startd.restart()
    pool.schedd.restart()
    pool.run_until(job.is_completed, within=300)
    assert stored(job, "RemoteWallClockTime") < 210


@pytest.mark.parametrize("step", [hours(24), -hours(24)])
@pytest.mark.parametrize("date", ["JobStart", "EnteredCurrentActivity"])
def test_a_machines_own_limit_fires_on_time_when_its_clock_is_set(pool, date, step):
    pool.startd.crash()
    machine = pool.add_startd(knobs=f"WANT_HOLD = true\nPREEMPT = time() - {date} > 60")
    job = running(pool, hours(1))
    machine.host.wall_offset += step
    assert 59 <= seconds_until_stopped(pool, job) <= 67
