"""Jobs that exit non-zero, by the machine's fault or by their own."""

from kuntur.classad import ClassAd
from simulation.pool import minutes
from simulation.users import Plan

RETRIES = "max_retries = 3"


def submit(pool, fails, **plan):
    """`fails` is asked about each run, with the job and its machine."""
    jobs = pool.submit_many(Plan(**plan))
    for job in jobs:
        job.exit_code = lambda _, job=job: int(fails(job, job.machines[-1]))
    return jobs


def finish(pool, jobs):
    pool.run_until(lambda: all(job.is_completed() for job in jobs))
    return [ClassAd(job.stored.ad).get_int("ExitCode") for job in jobs]


def has_rested(startd):
    return startd.core.machine.health.rest_factor > 0


def test_a_broken_machine_takes_no_job_twice_and_rests(pool):
    broken = pool.add_startd()
    jobs = submit(pool, lambda _, machine: machine is broken, count=16, commands=RETRIES)
    assert finish(pool, jobs) == [0] * 16
    assert max(job.machines.count(broken) for job in jobs) == 1
    assert has_rested(broken) and not has_rested(pool.startd)


def test_a_broken_machine_rests_though_its_jobs_have_no_retries(pool):
    broken = pool.add_startd(cpus=8)
    jobs = submit(pool, lambda _, machine: machine is broken, count=50)
    pool.run_until(lambda: has_rested(broken), within=45)
    finish(pool, jobs)
    assert not has_rested(pool.startd)


def test_jobs_that_fail_by_themselves_rest_no_machine(pool):
    pool.add_startd(cpus=4)
    for fails, commands in (
        (lambda job, _: True, RETRIES),
        (lambda job, _: job.times_started == 1, RETRIES),
        (lambda job, _: job.proc % 2, RETRIES),
        (lambda job, _: job.proc < 9, ""),
    ):
        finish(pool, submit(pool, fails, count=12, runs_for=1, commands=commands))
    assert not any(map(has_rested, pool.startds))


def test_on_the_only_machine_a_retry_keeps_its_place_in_line(pool):
    failing = pool.submit(failures=3, runs_for=1, commands=RETRIES)
    others = pool.submit_many(Plan(count=20, runs_for=1))
    pool.run_until(failing.is_completed)
    assert failing.times_started == 4 and not others[-1].times_started
    finish(pool, others)


def test_a_job_that_has_failed_everywhere_avoids_its_last_machine(pool):
    pool.add_startd()
    job = pool.submit(failures=3, commands=RETRIES)
    pool.run_until(job.is_completed)
    first, second, *rest = job.machines
    assert first is not second and rest == [first, second]


def test_a_retry_does_not_wait_for_ever_for_a_busy_machine(pool):
    blocker = pool.submit(owner="bob", cpus=2, runs_for=minutes(600))
    pool.run_until(blocker.is_running)
    free = pool.add_startd()
    job = pool.submit(failures=2, runs_for=1, commands=RETRIES)

    assert 10 < pool.run_until(lambda: job.times_started == 2) < 20
    assert minutes(20) < pool.run_until(job.is_completed) < minutes(21)
    assert job.machines == [free] * 3
    blocker.ask_to("remove")
