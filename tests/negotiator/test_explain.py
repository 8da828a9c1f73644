import pytest
from negotiator.simulated import Pool


def kinds(answer):
    return [obstacle["kind"] for obstacle in answer["obstacles"]]


def test_it_gives_the_share_the_use_and_the_place_in_line():
    pool = Pool()
    pool.machine(12)
    first = pool.queue("first", 20)
    pool.set("first", "factor", 2000)
    late = pool.run().queue("late", 20)
    answer = pool.run().explain(late)
    assert (answer["share"], answer["use"], answer["pool"]) == (pytest.approx(8), 0, 12)
    assert (answer["place"], answer["waiting"], kinds(answer)) == (1, 2, [])
    assert "uses 0 of the pool's 12 cores, is due 8" in answer["summary"]
    assert kinds(pool.explain(first)) == ["share"]


@pytest.mark.parametrize(
    ("knobs", "user", "attributes", "kind", "words"),
    [
        ("LICENCE_LIMIT = 2", "alice", {"ConcurrencyLimits": '"licence"'}, "limit", "licence has 2 of its 2"),
        ("GROUP_NAMES = art\nGROUP_QUOTA_art = 3", "art.bob", {}, "quota", "art uses 3 of its quota of 3"),
        ("NEGOTIATOR_SLOT_CONSTRAINT = false", "alice", {}, "constraint", "slot1@node0"),
    ],
)
def test_it_names_what_is_in_the_way(knobs, user, attributes, kind, words):
    pool = Pool(knobs)
    pool.machine(8)
    jobs = pool.queue(user, 5, **attributes)
    answer = pool.run().explain(jobs)
    assert kinds(answer) == [kind]
    assert words in answer["obstacles"][0]["text"]


def test_it_names_a_ceiling_and_the_jobs_that_come_first():
    pool = Pool()
    pool.machine(8)
    pool.set("alice", "ceiling", 1)
    pool.queue("alice", 3)
    later = pool.queue("alice", 1, memory=200)
    assert kinds(pool.run().explain(later)) == ["ceiling", "order"]


def test_it_tells_both_sides_of_held_room():
    pool = Pool()
    pool.machine(4)
    pool.queue("small", 1)
    big = pool.run(1).queue("big", 1, cores=4)
    small = pool.queue("small", 5, memory=200)
    assert "held for it on slot1@node0" in pool.run().explain(big)["obstacles"][0]["text"]
    assert "held for job 2.0 of big@site" in pool.explain(small)["obstacles"][0]["text"]


def test_it_quotes_a_refusal():
    pool = Pool()
    pool.machine(1).refusal = "the disk is full"
    jobs = pool.queue("alice", 1)
    assert "the disk is full" in pool.run().explain(jobs)["obstacles"][0]["text"]


def test_a_job_that_waits_for_its_victims_is_told_so():
    pool = Pool()
    pool.machine(2, Rank='TARGET.Owner == "boss"').retirement = 600
    pool.queue("worker", 4)
    boss = pool.run().queue("boss", 1, cores=2)
    answer = pool.run(60).explain(boss)
    assert kinds(answer) == ["preempting"] and "2 job(s) must leave" in answer["obstacles"][0]["text"]
