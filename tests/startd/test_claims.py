"""Jobs on a claim, with a schedd and starters that may fail."""

import pytest
from startd.bench import Bench

from kuntur.startd.effects import SpawnStarter, TellCollector
from kuntur.starter.messages import SLOT_UID, Launch, Lease
from kuntur.wire.messages.claims import ClaimClosed, ClaimOpened, Collected, Pong, Resume
from kuntur.wire.messages.pool import EndClaim
from kuntur.wire.messages.runs import (
    Activate,
    Answer,
    Cause,
    Elapsed,
    Ended,
    Outcome,
    Progress,
    Question,
    RunId,
    Started,
    Stop,
)

USERS = {"root": 0, "alice": 1000, "nobody": 65534, "worker": 2000}


def test_a_claim_and_its_starter_serve_job_after_job_and_the_collector_hears_little():
    bench = Bench()
    claim = bench.offer()
    before = bench.counts[TellCollector]
    for _ in range(200):
        bench.start(claim)
        bench.advance(0.01)
        bench.ends(claim)
        bench.collect(claim)
    assert len(bench.reports(Ended)) == 200 and not any(ended.closing for ended in bench.reports(Ended))
    assert bench.counts[SpawnStarter] == 1
    assert [launch.slot is None for launch in bench.orders(claim, Launch)] == [False] + [True] * 199
    assert bench.counts[TellCollector] - before <= 2


def test_one_link_carries_all_of_a_schedds_claims_and_closes_after_the_last():
    bench = Bench()
    first, second = bench.offer(), bench.offer()
    (resume,), (opened,) = bench.reports(Resume), bench.reports(ClaimOpened)
    assert (resume.claims[0].claim, opened.claim) == (first, second)
    bench.release(first), bench.release(second)
    assert bench.dialled and not bench.reports(ClaimClosed)
    bench.advance(11)
    assert not bench.dialled


def test_an_idle_machine_wakes_only_to_refresh_its_ads():
    bench = Bench()
    bench.advance(3600)
    assert bench.counts["wake"] <= 2 * 3600 / 300


def test_the_default_policy_is_not_polled_while_a_job_runs():
    bench = Bench()
    bench.run_job()
    read_at = bench.core.machine.read_at
    bench.advance(200)
    assert bench.core.machine.read_at == read_at


@pytest.mark.parametrize("schedd_up", [True, False])
def test_a_claim_whose_schedd_never_answers_expires(schedd_up):
    bench = Bench()
    bench.schedd_up = schedd_up
    claim = bench.offer()
    bench.advance(19)
    assert "slot1_1@node" in bench.ads
    bench.advance(20)
    assert list(bench.ads) == ["slot1@node"] and not bench.dialled
    assert claim in bench.closing


def test_a_job_runs_past_its_lease_while_the_schedd_answers():
    bench = Bench()
    claim = bench.run_job(lease=20)
    bench.advance(100)
    assert claim not in bench.closing
    assert bench.deadlines[claim] > bench.time + 15


def test_a_long_lease_wakes_the_starter_seldom_yet_is_whole_when_the_link_drops():
    bench = Bench()
    claim = bench.run_job(lease=2400)
    bench.advance(100)
    assert not bench.orders(claim, Lease)
    bench.schedd_leaves()
    assert bench.deadlines[claim] == pytest.approx(bench.time + 2400, abs=3)


def test_a_job_is_killed_at_the_end_of_its_lease_and_its_room_is_free_once_it_is_gone():
    bench = Bench()
    claim = bench.run_job(lease=20)
    bench.schedd_leaves()
    bench.advance(19)
    assert claim not in bench.closing
    bench.advance(1)
    assert claim in bench.closing
    assert (bench.state(), bench.slot().evaluate("Cpus")) == ("Preempting/Killing", 3)
    bench.starter_exits(claim)
    assert bench.slot().evaluate("Cpus") == 4


@pytest.mark.parametrize(("hours_away", "told"), [(3, True), (5, False)])
def test_a_schedd_that_returns_after_the_lease_is_told_that_the_run_is_gone(hours_away, told):
    bench = Bench()
    claim = bench.run_job(lease=20)
    bench.schedd_leaves()
    bench.advance(20)
    bench.starter_exits(claim)
    bench.advance(3600 * hours_away)
    bench.heard.clear()
    bench.schedd_returns()
    assert [resume.claims for resume in bench.reports(Resume)] == [[]] * told
    bench.advance(11)
    assert not bench.dialled


def test_a_stamp_from_the_future_does_not_lengthen_a_lease():
    bench = Bench()
    claim = bench.run_job(lease=20)
    bench.from_schedd(Pong(bench.time + 1e6))
    bench.schedd_leaves()
    bench.advance(21)
    assert claim in bench.closing


def test_what_happened_while_the_schedd_was_away_is_repeated_until_collected():
    bench = Bench()
    claim = bench.run_job()
    bench.schedd_leaves()
    bench.uses(claim, MemoryUsage=7)
    bench.ends(claim)
    bench.advance(600)
    for _ in range(2):
        bench.heard.clear()
        bench.schedd_returns()
        assert [type(message) for message in bench.heard] == [Resume, Elapsed, Started, Progress, Ended]
        assert bench.heard[0].claims[0].run == bench.runs[claim]
        bench.schedd_leaves()

    bench.schedd_returns()
    bench.collect(claim)
    bench.schedd_leaves()
    bench.heard.clear()
    bench.schedd_returns()
    (resume,) = bench.heard
    assert resume.claims[0].run is None


def test_a_schedd_that_has_moved_hears_of_its_older_claims():
    bench = Bench()
    old = bench.run_job()
    new = bench.offer(address="127.0.0.1:2")
    assert list(bench.dialled.values()) == ["127.0.0.1:2"]
    assert [opened.claim for opened in bench.reports(Resume)[-1].claims] == [old, new]


def test_a_repeated_activate_runs_nothing_twice():
    bench = Bench()
    claim = bench.run_job()
    (launch,) = bench.orders(claim, Launch)
    bench.from_schedd(launch.job)
    bench.ends(claim)
    bench.collect(claim)
    bench.from_schedd(launch.job)
    assert bench.orders(claim, Launch) == [launch]


def test_a_second_job_on_a_busy_claim_is_refused_and_the_first_goes_on():
    bench = Bench()
    claim = bench.run_job()
    other = RunId(9, 0, 1)
    bench.from_schedd(Activate(claim, other, {}, {}, "", 60))
    bench.from_schedd(Collected(claim, other))
    assert [(ended.run, ended.outcome) for ended in bench.reports(Ended)] == [(other, Outcome.REFUSED)]
    assert bench.state() == "Claimed/Busy"


@pytest.mark.parametrize(("job", "cause"), [({"Vetted": "false"}, "START"), ({"RequestCpus": 2}, "fit")])
def test_the_real_job_must_suit_the_slot_too(job, cause):
    bench = Bench("START = TARGET.Vetted =!= false")
    claim = bench.offer()
    bench.activate(claim, **job)
    (ended,) = bench.reports(Ended)
    assert (ended.outcome, ended.closing) == (Outcome.REFUSED, True) and cause in ended.reason
    bench.collect(claim)
    assert not bench.told[claim] and list(bench.ads) == ["slot1@node"]


def test_a_dead_starter_evicts_its_job_and_an_idle_one_is_replaced():
    bench = Bench()
    claim = bench.offer()
    bench.starter_exits(claim)
    bench.start(claim)
    bench.starter_exits(claim)
    (ended,) = bench.reports(Ended)
    assert (ended.outcome, ended.closing, ended.reason) == (
        Outcome.EVICTED,
        True,
        "the starter on slot1_1@node died",
    )


def test_a_stopped_job_gets_its_grace_then_the_kill_then_loses_its_starter():
    bench = Bench("MachineMaxVacateTime = 60")
    claim = bench.run_job()
    for _ in range(2):
        bench.from_schedd(Stop(claim, bench.runs[claim], Cause.REMOVE))
    assert bench.graces(claim) == [60]
    bench.advance(89)
    assert bench.graces(claim) == [60], "its clean-up has 30 s more"
    bench.advance(1)
    assert bench.graces(claim) == [60, 0] and claim not in bench.closing
    bench.advance(30)
    assert claim in bench.closing


def test_a_released_claims_job_is_killed_with_no_report():
    bench = Bench()
    claim = bench.run_job()
    bench.release(claim)
    assert claim in bench.closing and "slot1_1@node" in bench.ads
    bench.starter_exits(claim)
    assert not bench.reports(Ended) and list(bench.ads) == ["slot1@node"]


def test_a_jobs_question_is_answered_with_an_error_when_the_schedd_goes():
    bench = Bench()
    claim = bench.run_job()
    bench.from_starter(Question(claim, bench.runs[claim], 1, "get_job_attr", {"name": "Goal"}))
    bench.schedd_leaves()
    bench.from_starter(Question(claim, bench.runs[claim], 2, "ulog", {"text": "hello"}))
    assert [(answer.number, bool(answer.error)) for answer in bench.orders(claim, Answer)] == [
        (1, True),
        (2, True),
    ]


def test_end_claim_lets_the_job_finish_and_takes_no_other():
    bench = Bench()
    claim = bench.run_job()
    bench.from_collector(EndClaim(claim, "bob is owed the slot"))
    assert bench.slot("slot1_1").evaluate("ClaimEnding") is True
    bench.advance(1000)
    bench.ends(claim)
    assert bench.reports(Ended)[0].closing and not bench.graces(claim)
    bench.collect(claim)
    bench.activate(claim)
    assert bench.reports(ClaimClosed) == [ClaimClosed(claim, "bob is owed the slot")]
    assert len(bench.orders(claim, Launch)) == 1


@pytest.mark.parametrize(("worklife", "closings"), [(0, [True]), (15, [False, True]), (-1, [False] * 3)])
def test_claim_worklife_ends_a_claim_between_jobs(worklife, closings):
    bench = Bench(f"CLAIM_WORKLIFE = {worklife}")
    claim = bench.offer()
    for _ in closings:
        bench.start(claim)
        bench.advance(10)
        bench.ends(claim)
        bench.collect(claim)
    assert [ended.closing for ended in bench.reports(Ended)] == closings


@pytest.mark.parametrize(
    ("knobs", "owner", "local", "account"),
    [
        ("", "alice", True, "alice"),
        ("TRUST_UID_DOMAIN = true", "alice", False, "alice"),
        ("", "alice", False, SLOT_UID),
        ("", "stranger", True, SLOT_UID),
        ("UID_DOMAIN = elsewhere", "alice", False, SLOT_UID),
        ("UID_DOMAIN = elsewhere\nSLOT1_USER = worker", "alice", False, "worker"),
        ("SLOT1_USER = nobody\nSLOT1_1_USER = worker", "stranger", False, "worker"),
        ("", "root", True, None),
        ("", "root", False, SLOT_UID),
    ],
)
def test_a_root_startd_picks_the_account(knobs, owner, local, account):
    bench = Bench(knobs, uid_of=USERS.get, local=local)
    claim = bench.run_job(owner=owner)
    assert bench.orders(claim, Launch)[0].account == account


def test_an_ordinary_startd_runs_every_job_as_itself():
    bench = Bench()
    assert bench.orders(bench.run_job(), Launch)[0].account is None


@pytest.mark.parametrize(("user", "trouble"), [("root", "is root"), ("ghost", "has no account")])
def test_an_unusable_slot_user_fails_the_job_as_the_machines_fault(user, trouble):
    bench = Bench(f"SLOT1_USER = {user}", uid_of=USERS.get)
    claim = bench.offer(owner="stranger")
    bench.activate(claim)
    failure = bench.reports(Ended)[0].failure
    assert (failure.blame, failure.hold_code, failure.retry) == ("machine", 23, True)
    assert trouble in failure.reason and not bench.told[claim]
