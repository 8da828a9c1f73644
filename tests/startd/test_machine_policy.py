"""What the machine's owner decides: who starts, who is suspended, and who leaves."""

from types import SimpleNamespace

import pytest
from startd.bench import Bench, inventory, job_ad

from kuntur.classad import ClassAd, matches
from kuntur.classad.functions import clock
from kuntur.errors import KunturError
from kuntur.startd.state import CronOutput, Readings
from kuntur.wire.messages.pool import Blame, EndClaim
from kuntur.wire.messages.runs import Edit, Ended, Outcome, Pause

OWNER_FIRST = 'RANK = TARGET.Owner =?= "owner"\n'
TYPING, AWAY = Readings(keyboard_idle=0), Readings(keyboard_idle=100_000)


def takes_jobs(bench, slot="slot1"):
    return matches(ClassAd(job_ad(Requirements="true")), bench.slot(slot))


def test_a_desktop_suspends_for_its_owner_goes_on_and_at_last_evicts(monkeypatch):
    bench = Bench("use POLICY : Desktop")
    monkeypatch.setattr(clock, "time", SimpleNamespace(time=lambda: bench.now.wall))
    claim = bench.run_job()
    for readings, seconds, state in [
        (AWAY, 200, "Claimed/Busy"),
        (TYPING, 5, "Claimed/Suspended"),
        (AWAY, 20, "Claimed/Busy"),
        (TYPING, 590, "Claimed/Suspended"),
        (TYPING, 20, "Preempting/Vacating"),
    ]:
        bench.readings = readings
        bench.advance(seconds)
        assert bench.state() == state
    bench.leaves(claim)
    assert bench.state("slot1") == "Owner/Idle" and not takes_jobs(bench)
    assert "owner" in bench.answers[bench.offer()]

    bench.readings = AWAY
    bench.advance(5)
    assert bench.state("slot1") == "Unclaimed/Idle" and takes_jobs(bench)


def test_the_jobs_own_load_does_not_pass_for_the_owners():
    bench = Bench("PREEMPT = LoadAvg - CondorLoadAvg > 0.5")
    claim = bench.run_job(RequestCpus=2)
    bench.uses(claim, CpusUsage=2.0)
    bench.readings = Readings(load=2.1)
    bench.advance(60)
    assert not bench.graces(claim)
    bench.readings = Readings(load=3.0)
    bench.advance(5)
    assert bench.graces(claim) == [600]


def test_continue_does_not_undo_a_users_suspension():
    bench = Bench("WANT_SUSPEND = true\nSUSPEND = KeyboardIdle < 60\nCONTINUE = KeyboardIdle >= 60")
    claim = bench.run_job()
    bench.from_schedd(Pause(claim, bench.runs[claim], True))
    for bench.readings in (TYPING, AWAY):
        bench.advance(10)
        assert bench.state() == "Claimed/Suspended"
    bench.from_schedd(Pause(claim, bench.runs[claim], False))
    assert bench.state() == "Claimed/Busy"


def test_a_preempted_job_is_warned_in_time_to_be_gone_when_its_retirement_ends():
    bench = Bench("PREEMPT = true\nMAXJOBRETIREMENTTIME = 1000\nMachineMaxVacateTime = 100")
    claim = bench.run_job()
    bench.advance(898)
    assert bench.state() == "Claimed/Retiring" and not bench.graces(claim)
    bench.advance(1)
    assert bench.graces(claim) == [100]
    assert bench.state() == "Preempting/Vacating"


@pytest.mark.parametrize(("own", "evicted"), [(0, True), (10**6, False)])
def test_a_job_can_shorten_its_retirement_but_not_lengthen_it(own, evicted):
    bench = Bench("PREEMPT = true\nMAXJOBRETIREMENTTIME = 1000\nWANT_VACATE = false")
    claim = bench.run_job(MaxJobRetirementTime=own)
    assert bool(bench.graces(claim)) == evicted
    bench.advance(1000)
    assert bench.graces(claim) == [0]


def test_kill_cuts_the_grace_short():
    bench = Bench("PREEMPT = true\nKILL = TotalJobRunTime >= 20")
    claim = bench.run_job()
    bench.advance(19)
    assert bench.graces(claim) == [600]
    bench.advance(6)
    assert bench.graces(claim) == [600, 0] and bench.state() == "Preempting/Killing"


def test_policy_sees_edits_to_a_running_job():
    bench = Bench("PREEMPT = TARGET.Banned =?= true")
    claim = bench.run_job()
    bench.from_schedd(Edit(claim, bench.runs[claim], {"Banned": "true"}))
    assert bench.graces(claim) == [600]


def test_a_job_can_neither_hide_its_usage_nor_swell_its_slots_ad():
    bench = Bench()
    claim = bench.run_job(NiceUser=f'"{"x" * 20_000}"')
    bench.uses(claim, MemoryUsage=300)
    bench.from_schedd(Edit(claim, bench.runs[claim], {"MemoryUsage": "1"}))
    bench.advance(1)
    assert [bench.slot("slot1_1").text(name) for name in ("MemoryUsage", "NiceUser")] == ["300", "error"]


def test_a_job_over_its_memory_is_held_with_the_machines_reason():
    bench = Bench("use POLICY : Hold_If_Memory_Exceeded")
    claim = bench.run_job()
    bench.uses(claim, MemoryUsage=90)
    assert bench.state() == "Claimed/Busy" and bench.slot("slot1_1").evaluate("MemoryUsage") == 90
    bench.uses(claim, MemoryUsage=300)
    bench.leaves(claim)
    (ended,) = bench.reports(Ended)
    assert (ended.outcome, ended.failure.hold_code, ended.failure.hold_subcode) == (Outcome.FAILED, 21, 102)
    assert "memory" in ended.failure.reason.lower() and ended.attributes["MemoryUsage"] == "300"


def test_a_job_that_exits_before_its_hold_takes_effect_completes():
    bench = Bench("PREEMPT = true\nWANT_HOLD = true")
    bench.ends(bench.run_job())
    assert bench.reports(Ended)[0].outcome is Outcome.EXITED


def test_one_jobs_usage_is_not_shown_for_the_next():
    bench = Bench("STARTD_JOB_ATTRS = Project, Cpus")
    claim = bench.run_job(Project='strcat("co", "met")', Cpus=99)
    bench.uses(claim, MemoryUsage=90)
    bench.advance(1)
    assert [bench.slot("slot1_1").text(name) for name in ("Project", "Cpus")] == ['"comet"', "1"]
    bench.ends(claim), bench.collect(claim), bench.start(claim), bench.advance(1)
    assert "MemoryUsage" not in bench.slot("slot1_1")


def test_rank_hands_a_static_slot_from_a_guest_to_the_owner_and_not_back():
    bench = Bench(OWNER_FIRST + "NUM_SLOTS = 1")
    guest = bench.run_job(owner="guest")
    owner = bench.offer(owner="owner", preempts=[guest])
    assert bench.answers[owner] == "" and bench.graces(guest) == [600]
    assert bench.slot().evaluate("PreemptingUser") == "owner@lab"
    assert "promised" in bench.answers[bench.offer(owner="owner", preempts=[guest])]
    bench.leaves(guest)
    assert bench.slot().evaluate("ClaimName") == owner
    assert "RANK" in bench.answers[bench.offer(owner="guest", preempts=[owner])]


def test_a_large_job_preempts_several_and_nobody_takes_their_room_meanwhile():
    bench = Bench(OWNER_FIRST, inventory(Dongles=["red", "green"]))
    guests = [bench.run_job(owner="guest", RequestDongles=n) for n in (1, 0, 0)]
    owner = bench.offer(owner="owner", preempts=guests[:2], RequestCpus=3, RequestDongles=2)
    assert bench.answers[bench.offer()], "the free core is promised too"
    bench.leaves(guests[0])
    assert bench.answers[bench.offer()] and owner not in bench.starters
    bench.leaves(guests[1])
    assert bench.slot("slot1_1").evaluate("AssignedDongles") == "red,green"
    assert owner in bench.starters and not bench.graces(guests[2])


def test_nobody_is_evicted_for_a_job_that_would_still_not_fit():
    bench = Bench()
    guests = [bench.run_job(RequestCpus=2) for _ in range(2)]
    assert "fit" in bench.answers[bench.offer(preempts=[guests[0], guests[0]], RequestCpus=3)]
    assert not bench.graces(guests[0])


def test_a_withdrawn_preemption_lets_a_retiring_job_stay():
    bench = Bench("MAXJOBRETIREMENTTIME = 3600")
    guest = bench.run_job()
    newcomer = bench.offer(preempts=[guest], RequestCpus=4)
    assert bench.state() == "Claimed/Retiring"
    bench.from_collector(EndClaim(newcomer, "no longer wanted"))
    bench.advance(4000)
    assert bench.state() == "Claimed/Busy" and bench.slot().evaluate("Cpus") == 3


def test_policy_can_differ_by_slot_and_by_type():
    bench = Bench(
        "NUM_SLOTS_TYPE_1 = 1\nNUM_SLOTS_TYPE_2 = 2\nSLOT_TYPE_2_START = false\nSLOT3_START = true\n"
        'STARTD_ATTRS = Shelf\nShelf = 2 * 3\nSLOT2_Shelf = "top"'
    )
    assert [takes_jobs(bench, f"slot{n}") for n in (1, 2, 3)] == [True, False, True]
    assert [bench.slot(f"slot{n}").evaluate("Shelf") for n in (1, 2, 3)] == [6, "top", 6]


def test_a_new_policy_reaches_running_jobs_and_a_faulty_one_is_named():
    bench = Bench()
    claim = bench.run_job()
    with pytest.raises(KunturError, match=r"<text>:3: PREEMPT is not a valid expression"):
        bench.reconfigure("START = false\nPREEMPT = (Memory >")
    assert takes_jobs(bench)
    bench.reconfigure("START = false\nPREEMPT = true")
    assert not takes_jobs(bench) and bench.graces(claim) == [600]


def test_a_probes_findings_open_and_close_the_machine_but_cannot_change_its_size():
    bench = Bench("START = Healthy =?= true")
    assert not takes_jobs(bench)
    bench.step(bench.core.on_cron_output, "probe", CronOutput({"Healthy": "true", "Cpus": "9"}, frozenset()))
    assert takes_jobs(bench) and bench.slot().evaluate("Cpus") == 4
    bench.step(bench.core.on_cron_output, "probe", None)
    assert not takes_jobs(bench)


def blame(bench, *jobs):
    for job in jobs:
        bench.from_collector(Blame("node", job, "/software is not mounted"))


def test_a_machine_that_fails_good_jobs_rests_says_why_and_tries_again():
    bench = Bench()
    claim = bench.run_job()
    blame(bench, "1.0", "1.0", "1.1")
    assert takes_jobs(bench)
    blame(bench, "1.2")
    assert not takes_jobs(bench) and bench.answers[bench.offer()]
    assert "1.2: /software is not mounted" in bench.slot().evaluate("UnhealthyReason")
    bench.ends(claim)
    assert bench.reports(Ended)[0].closing and not bench.graces(claim)
    bench.advance(60)
    assert takes_jobs(bench) and "UnhealthyReason" not in bench.slot()


def test_a_failure_from_before_a_rest_is_no_relapse():
    bench = Bench()
    blame(bench, "1.0", "1.1", "1.2")
    bench.advance(61)
    bench.from_collector(Blame("node", "1.3", "exited with code 7", seconds_ago=70))
    assert takes_jobs(bench)


def test_a_relapse_doubles_the_rest_and_a_clean_spell_is_a_fresh_start():
    bench = Bench()
    blame(bench, "1.0", "1.1", "1.2")
    bench.advance(61)
    blame(bench, "1.3")
    bench.advance(119)
    assert not takes_jobs(bench)
    bench.advance(700)
    blame(bench, "1.4", "1.5")
    bench.advance(700)
    blame(bench, "1.6")
    assert takes_jobs(bench)
