"""Which job meets which slot, and what happens when an offer comes to nothing."""

import time

import pytest
from negotiator.simulated import SCHEDD, Pool

from kuntur.negotiator import finder
from kuntur.negotiator.offers import MAX_UNDER_WAY
from kuntur.wire.messages.matching import ScheddGone, StartdGone


def test_a_job_is_matched_without_any_timer_and_an_idle_pool_sleeps():
    pool = Pool()
    pool.machine(4)
    pool.run(100).queue("alice", 1, seconds=1)
    assert pool.run().running() == {"alice": 1}
    assert pool.run(30).core.next_deadline() is None


def test_both_requirements_must_hold():
    pool = Pool()
    pool.machine(2, "private", Start='TARGET.Owner == "owner"', Fast="true")
    pool.machine(2, "slow", Fast="false")
    guest = pool.queue("guest", 2, requirements="TARGET.Fast")
    owner = pool.queue("owner", 4, requirements="Fast")
    assert (pool.run().where(guest), pool.where(owner)) == ([], ["private"] * 2)
    assert "owner" in pool.significant.names


def test_a_job_goes_only_where_its_memory_fits():
    pool = Pool()
    pool.machine(8, "small", memory=1000)
    pool.machine(8, "large", memory=5000)
    jobs = pool.queue("alice", 8, memory=2000)
    assert pool.run().where(jobs) == ["large"] * 2


def test_a_request_may_read_the_slot():
    pool = Pool()
    pool.machine(6)
    jobs = pool.queue("alice", 3, cores=6, RequestCpus="TARGET.Cpus")
    assert len(pool.run().where(jobs)) == 1


def test_named_units_are_not_offered_twice():
    pool = Pool()
    gpus = {"MachineResources": '"Cpus Memory Disk GPUs"', "GPUs": "2", "TotalSlotGPUs": "2"}
    pool.machine(8, **gpus, AssignedGPUs='"a,b"', FreeGPUs='"a,b"').frozen = True
    pool.queue("alice", 5, RequestGPUs="1")
    assert pool.run().matches == 2


@pytest.mark.parametrize(
    ("knobs", "rank", "expected"),
    [
        ("", "TARGET.Speed", ["fast", "fair", "slow"]),
        ("NEGOTIATOR_PRE_JOB_RANK = Speed == 5", "TARGET.Speed", ["fair", "fast", "slow"]),
        ("NEGOTIATOR_POST_JOB_RANK = -Speed", "TARGET.Speed == 9", ["fast", "slow", "fair"]),
    ],
)
def test_ranks_order_the_slots(knobs, rank, expected):
    pool = Pool(knobs)
    for name, speed in (("fair", "5"), ("slow", "1"), ("fast", "9")):
        pool.machine(1, name, Speed=speed)
    jobs = pool.queue("alice", 3, Rank=rank)
    assert pool.run().where(jobs) == expected


def test_a_rank_on_free_cores_sees_each_carving():
    pool = Pool()
    pool.machine(4, "left")
    pool.machine(4, "right")
    jobs = pool.queue("alice", 4, Rank="TARGET.Cpus")
    assert sorted(pool.run().where(jobs)) == ["left", "left", "right", "right"]


def test_jobs_are_packed_so_that_whole_machines_stay_free():
    pool = Pool()
    pool.machine(4)
    pool.machine(4)
    jobs = pool.queue("alice", 4)
    assert len(set(pool.run().where(jobs))) == 1


def test_slots_outside_the_constraint_get_nothing_until_it_changes():
    pool = Pool('NEGOTIATOR_SLOT_CONSTRAINT = Machine != "fenced"')
    pool.machine(2, "fenced")
    pool.machine(1, "open")
    jobs = pool.queue("alice", 4)
    assert pool.run(10).where(jobs) == ["open"]
    pool.reconfigure("")
    assert len(pool.run().where(jobs)) == 3


def test_a_submitters_classes_are_served_in_their_order():
    pool = Pool()
    low, high = pool.queue("alice", 3), pool.queue("alice", 3, memory=200, priority=5)
    pool.queue("alice", 3, priority=9, requirements="false")
    pool.machine(4)
    assert (len(pool.run().where(high)), len(pool.where(low))) == (3, 1)


def test_classes_formed_before_a_slot_asked_for_more_are_not_matched():
    pool = Pool()
    pool.queue("alice", 1, Project='"x"')
    pool.run().schedd_frozen = True
    pool.machine(1, Start='TARGET.Project =!= "y"')
    assert pool.run(1).matches == 0
    pool.schedd_frozen = False
    pool.send_classes()
    assert pool.run().running() == {"alice": 1}


def test_an_expression_that_reads_the_clock_is_tried_again(monkeypatch):
    pool = Pool()
    monkeypatch.setattr(time, "time", lambda: pool.now.wall)
    pool.machine(1, Start=f"time() > {pool.now.wall + 100}")
    pool.queue("alice", 1)
    assert not pool.run(99).running()
    assert pool.run(10).running() == {"alice": 1}


def test_a_job_waits_for_a_machine_where_it_has_not_failed_unless_there_is_none():
    pool = Pool()
    pool.machine(1, "good")
    pool.queue("bob", 1)
    pool.run().machine(1, "bad")
    jobs = pool.queue("alice", 1, FailedOnStartds='{"bad"}')
    assert pool.run(30).where(jobs) == []
    pool.tell(StartdGone("good"))
    assert pool.run(6).where(jobs) == ["bad"]


def test_a_frozen_machine_stops_getting_matches_until_it_speaks():
    pool = Pool()
    frozen = pool.machine(2, "frozen", Speed="9")
    pool.machine(1, "sound", Speed="1")
    frozen.frozen = True
    jobs = pool.queue("alice", 2, Rank="TARGET.Speed")
    assert pool.run(6).where(jobs) == ["sound"]
    assert pool.run(600).matches == 3
    frozen.frozen = False
    pool.advertise(frozen, [])
    assert pool.run().where(jobs) == ["sound", "frozen"]


def test_a_frozen_schedd_stops_getting_matches_until_it_speaks():
    pool = Pool()
    pool.machine(2)
    pool.machine(2)
    pool.run().queue("alice", 2)
    pool.schedd_frozen = True
    assert pool.run(35).matches == 2
    pool.schedd_frozen = False
    pool.send_classes()
    assert pool.run().running() == {"alice": 2}


def test_offers_wait_for_those_under_way_and_a_large_pool_still_fills_without_any_timer():
    pool = Pool()
    for _ in range(25):
        pool.machine(100)
    pool.run().queue("alice", 2500)
    pool.schedd_frozen = True
    assert pool.run(4).matches == MAX_UNDER_WAY
    pool.schedd_frozen = False
    pool.report(pool.classes[1], list(pool.core.market.offers.open))
    assert pool.run().running() == {"alice": 2500}


def test_offers_that_a_frozen_machine_sits_on_delay_the_others_only_until_they_are_overdue():
    pool = Pool()
    pool.machine(MAX_UNDER_WAY, "frozen", Speed="9").frozen = True
    pool.machine(3, "sound", Speed="1")
    jobs = pool.queue("alice", 2 * MAX_UNDER_WAY, Rank="TARGET.Speed")
    assert pool.run(6).where(jobs) == ["sound"] * 3


def test_while_offers_are_held_back_only_a_job_that_has_no_free_room_preempts():
    pool = Pool()
    pool.machine(2, "own", Rank='TARGET.Owner != "alice"')
    pool.queue("alice", 2)
    pool.run(5).machine(3 * MAX_UNDER_WAY, "frozen").frozen = True
    pool.queue("eve", 2 * MAX_UNDER_WAY)
    jobs = pool.run(1).queue("bob", 1, requirements='TARGET.Machine == "own"')
    assert pool.run(1).where(jobs) == ["own"]
    assert pool.evictions == {"alice": 1}


def test_claims_that_wait_for_others_to_retire_hold_back_no_match():
    pool = Pool()
    for _ in range(MAX_UNDER_WAY // 10 + 5):
        pool.machine(10, Rank='TARGET.Owner == "bob"').retirement = 3600
    cores = pool.queue("alice", MAX_UNDER_WAY + 50).idle
    pool.run(5).queue("bob", cores)
    assert pool.run(2).matches == 2 * cores
    pool.machine(1, "new")
    jobs = pool.queue("carol", 1)
    assert pool.run().where(jobs) == ["new"]


def test_a_refused_job_goes_elsewhere_at_once():
    pool = Pool()
    pool.machine(1, "grumpy", Speed="9").refusal = "no"
    pool.machine(1, "willing", Speed="1")
    jobs = pool.queue("alice", 1, Rank="TARGET.Speed")
    assert pool.run().where(jobs) == ["willing"]


def test_refusals_are_tried_again_ever_more_slowly():
    pool = Pool()
    machine = pool.machine(1)
    machine.refusal = "no"
    pool.queue("alice", 1)
    assert 5 < pool.run(600).matches < 25
    machine.refusal = ""
    assert pool.run(61).running() == {"alice": 1}


def test_a_schedd_that_hands_every_claim_back_makes_no_busy_loop():
    pool = Pool()
    pool.machine(1)
    pool.schedd_releases = True
    pool.queue("alice", 1)
    assert 5 < pool.run(600).matches < 30


def test_nothing_is_left_counted_when_daemons_go_amid_offers():
    pool = Pool("LICENCE_LIMIT = 9\nCONCURRENCY_LIMIT_GRACE = 1")
    pool.machine(2)
    pool.machine(2).frozen = True
    pool.queue("alice", 9, ConcurrencyLimits='"licence"')
    pool.run().tell(ScheddGone(SCHEDD))
    pool.core.on_disconnect(pool.now)
    market = pool.run(30).core.market
    assert (market.ledger.submitters["alice@site"].load, market.ledger.limits_in_use) == (0, {})
    assert not market.offers.open and not market.slots.free.rooms and market.slots.weight == 0
    assert pool.core.next_deadline() is None


def test_matching_is_between_classes_and_a_waiting_class_is_not_matched_again(monkeypatch):
    judged = []
    judge = finder.judge
    monkeypatch.setattr(finder, "judge", lambda job, slot: judged.append(1) or judge(job, slot))
    pool = Pool()
    for number in range(200):
        pool.machine(4, memory=4000 + number, Kind=str(number % 2))
    pool.queue("alice", 300, requirements="TARGET.Kind == 1")
    pool.queue("bob", 300, requirements="TARGET.Kind == 2")
    assert pool.run(60).running() == {"alice": 300}
    assert len(judged) <= 2 * 2 * 2, "two job classes, two slot classes, free and emptied"
