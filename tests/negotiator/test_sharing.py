"""Shares, groups, limits and usage, on the production core."""

import pytest
from negotiator.long_run import simulate
from negotiator.simulated import DAY, HOUR, Pool

from kuntur.wire.messages.matching import StartdGone


@pytest.mark.parametrize("static", [True, False])
def test_shares_are_in_inverse_ratio_to_the_factors(static):
    pool = Pool()
    for user, factor in (("carol", 4000), ("bob", 2000), ("alice", 1000)):
        pool.queue(user, 20)
        pool.set(user, "factor", factor)
    pool.machine(14, static=static)
    assert pool.run().running() == {"alice": 8, "bob": 4, "carol": 2}


def test_what_one_cannot_use_goes_to_the_others():
    pool = Pool()
    pool.queue("modest", 2)
    pool.queue("picky", 20, requirements="TARGET.HasTelescope =?= true")
    pool.queue("alice", 20)
    pool.queue("bob", 20)
    pool.machine(12)
    assert pool.run().running() == {"modest": 2, "alice": 5, "bob": 5}


def test_shares_go_by_slot_weight_and_not_by_jobs():
    pool = Pool()
    pool.queue("wide", 20, cores=4)
    pool.queue("narrow", 50)
    pool.machine(32)
    assert pool.run().running() == {"wide": 16, "narrow": 16}


def test_slot_weight_may_be_an_expression():
    pool = Pool()
    pool.queue("hungry", 20, memory=3000)
    pool.queue("frugal", 20, memory=1000)
    pool.machine(12, memory=100_000, SlotWeight="Memory / 1000")
    assert pool.run().running() == {"hungry": 3, "frugal": 9}


def test_a_floor_is_served_first_and_a_ceiling_is_never_passed():
    pool = Pool()
    for user in ("poor", "capped", "other"):
        pool.queue(user, 20)
    pool.set("poor", "factor", 1e6)
    pool.set("poor", "floor", 5)
    pool.set("capped", "ceiling", 2)
    pool.machine(16)
    assert pool.run().running() == {"poor": 5, "capped": 2, "other": 9}


def test_a_lowered_ceiling_takes_effect_as_jobs_end():
    pool = Pool()
    pool.machine(8)
    pool.queue("alice", 10_000, seconds=60)
    pool.run(10).set("alice", "ceiling", 3)
    assert pool.run(130).running() == {"alice": 3}
    assert not pool.evictions


def test_a_newcomer_gets_its_share_as_jobs_end_with_nothing_killed():
    pool = Pool()
    pool.machine(8)
    pool.queue("deep", 100_000, seconds=10)
    pool.run(25).queue("new", 100)
    assert pool.run(6).running() == {"deep": 4, "new": 4}
    assert not pool.evictions


def test_a_newcomer_does_not_wait_for_the_long_jobs_among_the_short():
    pool = Pool()
    pool.machine(64)
    pool.queue("deep", 60)
    pool.run().queue("deep", 100_000, seconds=10)
    pool.run(1).queue("new", 1)
    assert pool.run(10).running()["new"] == 1


def test_users_who_have_their_shares_keep_their_claims():
    pool = Pool()
    pool.queue("alice", 100_000, seconds=1)
    pool.queue("bob", 100_000, seconds=1)
    pool.machine(8)
    assert pool.run(300).running() == {"alice": 4, "bob": 4}
    assert pool.matches == 8


def test_claims_on_slots_that_the_newcomer_cannot_use_are_left_alone():
    pool = Pool()
    pool.machine(4, "plain")
    pool.machine(2, "special", Special="true")
    pool.queue("deep", 100_000, seconds=10)
    pool.run(1).queue("new", 5, requirements="TARGET.Special")
    assert pool.run(20).running() == {"deep": 4, "new": 2}
    assert pool.endings == 2


def test_real_priority_follows_use_and_decays_by_its_half_life():
    pool = Pool("PRIORITY_HALFLIFE = 100")
    pool.machine(8)
    pool.queue("alice", 8, seconds=100)
    assert pool.run(100).account("alice").real_priority == pytest.approx(4.25)
    assert pool.run(200).account("alice").real_priority == pytest.approx(4.25 / 4)
    assert pool.run(1000).account("alice").real_priority == 0.5
    assert pool.account("alice").weighted_seconds == pytest.approx(800)


def test_a_crash_loses_no_more_usage_than_the_save_interval():
    pool = Pool("ACCOUNTANT_SAVE_INTERVAL = 10")
    pool.machine(4)
    pool.queue("alice", 4)
    pool.run(1005).start_negotiator()
    assert 4 * 1095 <= pool.run(100).account("alice").weighted_seconds <= 4 * 1105
    assert pool.matches == 4


def test_nice_users_get_only_what_is_left():
    pool = Pool()
    pool.queue("nice-user.alice", 20)
    pool.queue("bob", 6)
    pool.machine(8)
    assert pool.run().running() == {"bob": 6, "nice-user.alice": 2}


GROUPS = "GROUP_NAMES = physics, art\nGROUP_QUOTA_physics = 6\nGROUP_QUOTA_art = 3\n"


@pytest.mark.parametrize(
    ("surplus", "art_jobs", "physics", "art"), [("true", 10, 6, 3), ("true", 1, 8, 1), ("false", 1, 6, 1)]
)
def test_groups_get_their_quota(surplus, art_jobs, physics, art):
    pool = Pool(f"{GROUPS}GROUP_ACCEPT_SURPLUS = {surplus}")
    pool.queue("Physics.alice", 10)
    pool.queue("art.bob", art_jobs)
    pool.machine(9)
    assert pool.run().running() == {"Physics.alice": physics, "art.bob": art}


def test_surplus_stays_in_a_parent_that_takes_none():
    pool = Pool(
        "GROUP_NAMES = lab, lab.a, lab.b\nGROUP_QUOTA_DYNAMIC_lab = 0.5\nGROUP_QUOTA_DYNAMIC_lab.a = 0.25\n"
        "GROUP_QUOTA_DYNAMIC_lab.b = 0.75\nGROUP_ACCEPT_SURPLUS_lab.a = true"
    )
    pool.queue("lab.a.alice", 50)
    pool.queue("lab.b.bob", 3)
    pool.queue("loner", 2)
    pool.machine(24)
    assert pool.run().running() == {"lab.a.alice": 9, "lab.b.bob": 3, "loner": 2}


def test_a_group_takes_its_quota_back_and_shares_it_among_its_members():
    pool = Pool(f"{GROUPS}GROUP_ACCEPT_SURPLUS = true")
    pool.machine(9)
    pool.queue("physics.alice", 10_000, seconds=10)
    pool.run(1).queue("art.bob", 10_000, seconds=10)
    assert pool.run(15).running() == {"physics.alice": 6, "art.bob": 3}
    pool.queue("physics.carol", 10_000, seconds=10)
    assert pool.run(15).running() == {"physics.alice": 3, "physics.carol": 3, "art.bob": 3}


def test_a_new_policy_applies_to_claims_that_are_running():
    pool = Pool()
    pool.machine(9)
    pool.queue("art.bob", 10_000, seconds=10)
    pool.run(1).reconfigure(GROUPS)
    assert pool.run(25).running() == {"art.bob": 3}


def test_a_concurrency_limit_holds_across_users_and_machines():
    pool = Pool("LICENCE_LIMIT = 3\nDATABASE_LIMIT = 5\nCONCURRENCY_LIMIT_DEFAULT_big = 1")
    pool.queue("alice", 4, ConcurrencyLimits='"licence"')
    pool.queue("bob", 4, ConcurrencyLimits='"LICENCE"')
    pool.queue("carol", 4, ConcurrencyLimits='"database:2"')
    pool.queue("dave", 4, ConcurrencyLimits='"big.one, unlimited"')
    pool.machine(4)
    pool.machine(4)
    assert pool.run().running() == {"alice": 2, "bob": 1, "carol": 2, "dave": 1}


def test_a_limit_that_reads_the_slot_sends_jobs_to_where_it_has_room():
    pool = Pool("CONCURRENCY_LIMIT_DEFAULT = 2")
    pool.machine(8, "left", Switch='"a"')
    pool.machine(8, "right", Switch='"b"')
    jobs = pool.queue("alice", 10, ConcurrencyLimits='strcat("net_", TARGET.Switch)')
    assert sorted(pool.run().where(jobs)) == ["left", "left", "right", "right"]


def test_reused_claims_do_not_keep_a_licence_from_another_user():
    pool = Pool("LICENCE_LIMIT = 4")
    pool.machine(16)
    pool.queue("deep", 10_000, seconds=10, ConcurrencyLimits='"licence"')
    pool.run(1).queue("new", 10, ConcurrencyLimits='"licence"')
    assert pool.run(15).running() == {"deep": 2, "new": 2}


def test_licences_on_a_machine_that_went_silent_are_kept_for_a_while():
    pool = Pool("LICENCE_LIMIT = 2\nCONCURRENCY_LIMIT_GRACE = 60")
    pool.machine(2, "first")
    jobs = pool.queue("alice", 4, ConcurrencyLimits='"licence"')
    pool.run().machine(2, "second")
    pool.tell(StartdGone("first"))
    assert pool.run(59).where(jobs) == ["first"] * 2
    assert pool.run(2).where(jobs).count("second") == 2


def test_licences_wait_until_a_new_collector_has_heard_from_every_machine():
    pool = Pool("LICENCE_LIMIT = 1")
    pool.machine(4)
    pool.queue("alice", 1, ConcurrencyLimits='"licence"')
    pool.queue("alice", 1, cores=3)
    pool.queue("bob", 1)
    pool.start_negotiator(collector_age=0)
    assert pool.run(1).running() == {"bob": 1}
    assert pool.run(3).running() == {"alice": 1, "bob": 1}


def test_users_with_mixed_jobs_stay_near_their_shares():
    outcome = simulate(seed=1, users=6, machines=6, seconds=2 * DAY, half_life=2 * HOUR)
    assert outcome.worst < 0.05
    assert outcome.utilisation > 0.95
    assert outcome.evictions == 0
