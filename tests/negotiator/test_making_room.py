"""Holding room for large jobs, and preemption."""

import itertools

import pytest
from negotiator.simulated import Pool

from kuntur.wire.messages.matching import StartdGone

BY_PRIORITY = "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2\n"
OWNER_FIRST = 'TARGET.Owner == "owner"'


def stream(pool, user, **more):
    """Small jobs that never all end at once."""
    lengths = itertools.cycle([7, 11, 13, 17, 19])
    return pool.queue(user, 1_000_000, seconds=lambda: next(lengths), **more)


def test_a_whole_machine_job_is_not_starved_by_anothers_small_ones():
    pool = Pool()
    pool.machine(8)
    stream(pool, "small")
    big = pool.run(30).queue("big", 1, cores=8)
    assert pool.run(40).where(big) == ["node0"]
    assert not pool.evictions


def test_a_whole_machine_job_is_not_starved_by_its_owners_jobs_of_lower_priority():
    pool = Pool()
    pool.machine(8)
    stream(pool, "alice")
    big = pool.run(30).queue("alice", 1, cores=8, priority=1)
    assert pool.run(40).where(big) == ["node0"]


def test_later_jobs_of_equal_priority_pass_a_large_one_only_for_a_while():
    pool = Pool("NEGOTIATOR_HOLD_AFTER = 100")
    pool.machine(8)
    pool.queue("alice", 1, seconds=20)
    big = pool.run().queue("alice", 1, cores=8)
    stream(pool, "alice")
    assert pool.run(90).running() == {"alice": 8} and not pool.where(big)
    assert pool.run(60).where(big) == ["node0"]


def test_no_room_is_held_for_a_job_that_will_follow_its_owners_others():
    pool = Pool()
    pool.machine(8)
    pool.queue("alice", 3, cores=3, priority=1)
    pool.queue("alice", 1)
    assert pool.run().running() == {"alice": 7}
    pool.queue("alice", 1, memory=200)
    assert pool.run().running() == {"alice": 8}


def test_idle_cores_stay_within_the_bound():
    pool = Pool("NEGOTIATOR_MAX_HELD_FRACTION = 0.1")
    for _ in range(20):
        pool.machine(8)
    stream(pool, "small")
    pool.run(30).queue("big", 10, cores=8)
    assert min(pool.run(0.5).running().total() for _ in range(400)) >= 160 - 16
    assert pool.running()["big"] == 80


def test_no_room_is_held_if_the_bound_is_zero():
    pool = Pool("NEGOTIATOR_MAX_HELD_FRACTION = 0")
    pool.machine(8)
    stream(pool, "small")
    pool.run(30).queue("big", 1, cores=8)
    assert pool.run(100).running() == {"small": 8}
    assert pool.matches == 8, "claims were ended to no purpose"


def test_no_room_is_held_for_a_job_that_fits_no_machine():
    pool = Pool()
    pool.machine(8)
    stream(pool, "small")
    pool.run(30).queue("big", 1, cores=9)
    assert pool.run(100).running() == {"small": 8}
    assert pool.endings == 0


def test_held_room_is_released_when_the_large_job_is_removed():
    pool = Pool()
    pool.machine(8)
    pool.queue("small", 1)
    stream(pool, "small")
    big = pool.run(1).queue("big", 1, cores=8)
    assert pool.run(60).running() == {"small": 1}
    pool.add(big, -1)
    assert pool.run().running() == {"small": 8}


def test_a_machine_that_does_not_drain_is_given_up_for_another():
    pool = Pool("NEGOTIATOR_MAX_HOLD_TIME = 100")
    pool.machine(4, "stuck")
    pool.queue("small", 1)
    pool.queue("small", 3, seconds=5, memory=200)
    pool.run().machine(4, "other")
    pool.queue("small", 1_000_000, seconds=iter(itertools.cycle([20, 30, 40])).__next__)
    big = pool.run(1).queue("big", 1, cores=4)
    assert pool.run(90).where(big) == []
    assert pool.run(100).where(big) == ["other"]
    assert pool.running()["small"] == 4


def test_held_room_yields_to_someone_far_ahead():
    pool = Pool()
    pool.machine(8)
    pool.queue("small", 1)
    stream(pool, "small")
    pool.run(1).queue("big", 1, cores=8)
    pool.run(60).set("urgent", "factor", 1)
    pool.queue("urgent", 2)
    assert pool.run(1).running() == {"small": 1, "urgent": 2}


@pytest.mark.parametrize("static", [True, False])
def test_machine_rank_evicts_just_enough_guests(static):
    pool = Pool()
    pool.machine(4, static=static, Rank=OWNER_FIRST)
    pool.queue("guest", 10)
    pool.run(10).queue("owner", 2)
    assert pool.run(60).running() == {"guest": 2, "owner": 2}
    assert pool.evictions == {"guest": 2}


def test_a_large_job_takes_the_free_room_and_as_many_victims_as_it_needs():
    pool = Pool()
    pool.machine(8, Rank=OWNER_FIRST)
    pool.queue("guest", 6)
    pool.run(10).queue("owner", 1, cores=5)
    assert pool.run(60).running() == {"guest": 3, "owner": 5}
    assert pool.evictions == {"guest": 3}


def test_held_room_does_not_keep_an_owner_from_evicting():
    pool = Pool()
    pool.machine(4, Rank=OWNER_FIRST)
    pool.queue("guest", 2)
    pool.run(10).queue("owner", 1, cores=4)
    pool.queue("guest", 5)
    assert pool.run(5).running() == {"owner": 4}


def test_a_held_machine_that_reconnects_is_not_lost():
    pool = Pool()
    machine = pool.machine(4)
    pool.queue("small", 1)
    big = pool.run(10).queue("big", 1, cores=4)
    pool.queue("small", 5)
    pool.run().tell(StartdGone(machine.name))
    pool.advertise(machine, [*machine.slots(), *machine.claims])
    pool.add(big, -1)
    assert pool.run().running() == {"small": 4}


def test_nobody_is_evicted_while_there_is_free_room():
    pool = Pool()
    pool.machine(1, Rank=OWNER_FIRST)
    pool.queue("guest", 1)
    pool.run(10).machine(1)
    pool.queue("owner", 1)
    assert pool.run(60).running() == {"guest": 1, "owner": 1}
    assert not pool.evictions


@pytest.mark.parametrize("restart", [False, True])
def test_a_long_retirement_costs_no_further_victims(restart):
    pool = Pool()
    pool.machine(4, Rank=OWNER_FIRST).retirement = 500
    pool.queue("guest", 4)
    pool.run(10).queue("owner", 1)
    pool.run(100)
    if restart:
        pool.start_negotiator()
    assert pool.run(1000).running() == {"guest": 3, "owner": 1}
    assert pool.evictions == {"guest": 1}


@pytest.mark.parametrize(
    ("knobs", "urgent"),
    [("", 0), (BY_PRIORITY, 2), (f"{BY_PRIORITY}NEGOTIATOR_CONSIDER_PREEMPTION = false", 0)],
)
def test_priority_evicts_only_where_the_pool_allows_it(knobs, urgent):
    pool = Pool(knobs)
    pool.machine(4)
    pool.queue("hog", 4)
    pool.set("hog", "factor", 100_000)
    pool.run(10).queue("urgent", 2)
    assert pool.run(60).running()["urgent"] == pool.evictions["hog"] == urgent


def test_priority_evicts_no_further_than_to_the_fair_share():
    pool = Pool("PREEMPTION_REQUIREMENTS = true")
    pool.machine(12)
    pool.queue("hog", 100)
    pool.set("hog", "factor", 2000)
    pool.run(1).queue("new", 100)
    assert pool.run(60).running() == {"hog": 4, "new": 8}
    assert pool.evictions == {"hog": 8}


def test_priority_does_not_evict_a_job_that_the_machine_prefers():
    pool = Pool(BY_PRIORITY)
    pool.machine(2, Rank=OWNER_FIRST)
    pool.queue("owner", 2)
    pool.set("owner", "factor", 100_000)
    pool.run(10).queue("urgent", 2)
    assert pool.run(60).running() == {"owner": 2}


def test_preemption_rank_picks_the_victim():
    pool = Pool(f'{BY_PRIORITY}PREEMPTION_RANK = Machine == "node1"')
    for _ in range(3):
        pool.machine(1)
    pool.queue("hog", 3)
    pool.set("hog", "factor", 100_000)
    urgent = pool.run(10).queue("urgent", 1)
    assert pool.run(10).where(urgent) == ["node1"]
