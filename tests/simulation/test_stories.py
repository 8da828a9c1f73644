"""One failure at a time, on the production cores and their default settings. Times are simulated."""

from kuntur.eventlog import Event
from simulation.pool import hours, minutes
from simulation.users import Plan


def slots_of(pool, startd):
    return [name for name, _ in pool.collector.core.ads("Machine") if name.endswith(startd.name)]


def test_a_job_that_ends_while_the_schedd_is_down_is_not_run_again(pool):
    job = pool.submit(runs_for=minutes(5))
    pool.run_until(job.is_running)

    pool.schedd.crash()
    pool.advance(minutes(10))  # past the job's end, inside its lease
    pool.schedd.restart()
    pool.run_until(job.is_completed)

    assert job.times_started == 1
    assert job.events.count(Event.TERMINATE) == 1


def test_a_job_is_killed_when_its_lease_ends_and_runs_again_when_the_schedd_returns(pool):
    job = pool.submit(runs_for=minutes(5), lease=60)
    pool.run_until(job.is_running)

    pool.schedd.crash()
    assert 55 < pool.run_until(lambda: not job.runs) <= 60
    pool.schedd.restart()
    pool.run_until(job.is_completed)

    assert job.times_started == 2


def test_a_frozen_startd_does_not_keep_its_job_alive_past_the_lease(pool):
    job = pool.submit(runs_for=minutes(5), lease=60)
    pool.run_until(job.is_running)
    spare = pool.add_startd()

    pool.startd.freeze()
    pool.run_until(job.is_completed)

    assert job.machines == [pool.startd, spare]


def test_a_job_reruns_at_once_when_its_startd_is_back(pool):
    job = pool.submit(runs_for=minutes(5))
    pool.run_until(job.is_running)

    pool.startd.crash()
    pool.startd.restart()

    pool.run_until(lambda: job.times_started == 2, within=1)
    pool.run_until(job.is_completed)
    assert [event for event in job.events if event is not Event.IMAGE_SIZE] == [
        *(Event.SUBMIT, Event.EXECUTE, Event.DISCONNECT, Event.RECONNECT_FAILED),
        *(Event.EVICT, Event.EXECUTE, Event.TERMINATE),
    ]


def test_a_job_reruns_at_once_when_the_schedd_and_the_startd_both_come_back(pool):
    job = pool.submit(runs_for=minutes(5))
    pool.run_until(job.is_running)

    for daemon in pool.daemons:
        daemon.host.cut_power()
    for daemon in pool.daemons:
        daemon.restart()

    pool.run_until(lambda: job.times_started == 2, within=5)
    pool.run_until(job.is_completed)


def test_a_partition_shorter_than_the_lease_costs_a_job_nothing(pool):
    job = pool.submit(runs_for=hours(1))
    pool.run_until(job.is_running)
    pool.add_startd()

    pool.network.partition(pool.schedd.host, pool.startd.host)
    pool.advance(minutes(30))
    pool.network.heal()
    pool.run_until(job.is_completed)

    assert job.times_started == 1


def test_claims_carry_on_without_a_central_manager(pool):
    jobs = pool.submit_many(Plan(count=10, runs_for=10))
    pool.run_until(jobs[1].is_running)

    pool.collector.host.cut_power()
    pool.run_until(lambda: all(job.is_completed() for job in jobs), within=55)

    assert [job.times_started for job in jobs] == [1] * 10


def test_a_frozen_machine_leaves_the_pool_and_its_matches_go_elsewhere(pool):
    pool.startd.freeze()
    job = pool.submit()
    pool.advance(1)
    spare = pool.add_startd()

    pool.run_until(job.is_running, within=10)
    pool.run_until(lambda: not slots_of(pool, pool.startd), within=10)

    assert job.machines == [spare]


def test_a_job_goes_to_the_machine_that_can_reach_its_schedd(pool):
    pool.network.partition(pool.schedd.host, pool.startd.host)
    job = pool.submit()
    pool.advance(1)
    spare = pool.add_startd()

    pool.run_until(job.is_running, within=60)

    assert job.machines == [spare]


def test_a_submission_whose_replies_are_lost_is_queued_once(pool):
    job = pool.submit(runs_for=60)
    pool.run_until(lambda: pool.submissions_by_key)
    pool.lost_reply_chance = 1.0
    pool.run_until(lambda: job.stored)

    pool.schedd.crash()
    pool.lost_reply_chance = 0.0
    assert not job.submission.is_acknowledged
    pool.schedd.restart()
    pool.run_until(job.is_completed)

    assert job.submission.is_acknowledged
    assert pool.schedd.disk.stored_ids() == [job.id]


def test_a_full_spool_refuses_submissions_and_costs_a_running_job_nothing(pool):
    running = pool.submit(runs_for=minutes(2), lease=20)
    pool.run_until(running.is_running)

    pool.schedd.disk.spool_is_full = True
    late = pool.submit()
    pool.advance(minutes(5))
    assert late.submission.refusals and not late.stored and not running.is_completed()
    pool.schedd.disk.spool_is_full = False
    pool.run_until(lambda: running.is_completed() and late.is_completed(), within=20)

    assert running.times_started == 1


def test_a_job_stays_in_the_queue_until_its_log_has_room_for_its_end(pool):
    job = pool.submit()
    pool.run_until(job.is_running)

    pool.schedd.disk.home_is_full = True
    pool.advance(minutes(5))
    assert not job.in_history
    pool.schedd.disk.home_is_full = False
    pool.run_until(job.is_completed, within=2)

    assert job.events.count(Event.TERMINATE) == 1


def test_a_job_removed_during_a_partition_is_stopped_when_that_heals(pool):
    job = pool.submit(runs_for=hours(1))
    pool.run_until(job.is_running)

    pool.network.partition(pool.schedd.host, pool.startd.host)
    job.ask_to("remove")
    pool.advance(minutes(1))
    assert job.runs and not job.in_history
    pool.network.heal()
    pool.run_until(job.is_removed, within=3)

    assert not job.runs and job.events[-1] is Event.ABORT


def test_a_job_held_and_released_out_of_reach_does_not_start_beside_itself(pool):
    job = pool.submit(runs_for=minutes(10), lease=120)
    pool.run_until(job.is_running)
    spare = pool.add_startd()

    pool.network.partition(pool.schedd.host, pool.startd.host)
    for action in ("hold", "release"):
        job.ask_to(action)
        pool.advance(10)
    assert job.times_started == 1
    pool.run_until(job.is_completed)

    assert job.machines == [pool.startd, spare]


def test_clocks_that_jump_end_no_lease(pool):
    job = pool.submit(runs_for=minutes(5), lease=20)
    pool.run_until(job.is_running)

    pool.schedd.host.wall_offset += hours(24)
    pool.startd.host.wall_offset -= hours(24)
    pool.run_until(job.is_completed)

    assert job.times_started == 1


def test_a_clock_set_back_does_not_put_off_a_retry(pool):
    pool.startd.fails_setups = True
    job = pool.submit()
    pool.run_until(lambda: job.recorded[Event.SHADOW_EXCEPTION])

    pool.startd.fails_setups = False
    pool.schedd.host.wall_offset -= hours(1)

    pool.run_until(job.is_running, within=minutes(1))
    pool.run_until(job.is_completed)


def test_an_event_that_reads_like_an_earlier_one_is_still_logged_after_a_full_disk(pool):
    job = pool.submit(commands="hold = true\nrequirements = false")
    pool.advance(1)
    pool.schedd.host.wall_offset -= pool.schedd.host.now().wall % 1  # all that follows is in one second
    for action in ("release", "hold", "release"):
        job.ask_to(action)
        pool.advance(0.1)

    pool.schedd.disk.home_is_full = True
    job.ask_to("hold")
    pool.advance(0.1)
    pool.schedd.disk.home_is_full = False
    pool.advance(2)

    assert job.events.count(Event.HOLD) == 2
    job.ask_to("remove")
