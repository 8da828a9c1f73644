"""Vacating, draining and shutting down."""

import pytest
from startd.bench import Bench

from kuntur.classad import parse
from kuntur.errors import KunturError
from kuntur.startd.state import Haste
from kuntur.wire.messages.runs import Ended, Outcome

LONG_RETIREMENT = "MAXJOBRETIREMENTTIME = 3600"


def drain(bench, haste=Haste.GRACEFUL, resume=False, check=None):
    return bench.step(bench.core.on_drain, haste, "a new kernel", resume, check)


def test_an_idle_startd_exits_at_once():
    bench = Bench()
    bench.offer()
    bench.step(bench.core.on_shutdown, Haste.PEACEFUL)
    assert bench.exited


def test_a_peaceful_shutdown_waits_for_the_job_and_for_its_schedd():
    bench = Bench()
    claim = bench.run_job()
    bench.step(bench.core.on_shutdown, Haste.PEACEFUL)
    assert "shutting down" in bench.answers[bench.offer()]
    bench.advance(5000)
    assert bench.state() == "Claimed/Retiring" and not bench.graces(claim)
    bench.schedd_leaves()
    bench.ends(claim)
    bench.advance(1000)
    assert not bench.exited
    bench.schedd_returns()
    bench.collect(claim)
    assert bench.exited


def test_a_graceful_shutdown_reports_the_eviction_before_it_exits():
    bench = Bench()
    claim = bench.run_job()
    bench.step(bench.core.on_shutdown, Haste.GRACEFUL)
    assert bench.graces(claim) == [600]
    bench.ends(claim, Outcome.EVICTED)
    assert bench.reports(Ended)[0].closing and not bench.exited
    bench.collect(claim)
    assert bench.exited


@pytest.mark.parametrize(("outcome", "waits"), [(Outcome.EVICTED, False), (Outcome.EXITED, True)])
def test_a_graceful_shutdown_waits_briefly_at_most_for_a_schedd_that_is_gone(outcome, waits):
    bench = Bench()
    claim = bench.run_job()
    bench.step(bench.core.on_shutdown, Haste.GRACEFUL)
    bench.schedd_leaves()
    bench.ends(claim, outcome)
    assert bench.exited != waits
    bench.advance(5)
    assert bench.exited


def test_a_fast_shutdown_overtakes_a_graceful_one_and_waits_for_no_report():
    bench = Bench(LONG_RETIREMENT)
    claim = bench.run_job()
    bench.step(bench.core.on_shutdown, Haste.GRACEFUL)
    assert not bench.graces(claim)
    bench.step(bench.core.on_shutdown, Haste.FAST)
    assert bench.graces(claim) == [0]
    bench.advance(2)
    assert claim in bench.closing
    bench.starter_exits(claim)
    assert bench.exited


def test_vacate_takes_the_named_slot_only_and_leaves_the_machine_in_service():
    bench = Bench()
    first, second = bench.run_job(), bench.run_job()
    assert bench.step(bench.core.on_vacate, "slot1_2", Haste.FAST) == 1
    assert (bench.graces(first), bench.graces(second)) == ([], [0])
    assert bench.step(bench.core.on_vacate, "slot1@node", Haste.GRACEFUL) == 2
    assert (bench.graces(first), bench.graces(second)) == ([600], [0])
    assert not bench.answers[bench.offer()]
    with pytest.raises(KunturError, match="no slot 'slot7'"):
        bench.step(bench.core.on_vacate, "slot7", Haste.FAST)


def test_a_drain_waits_for_the_job_then_takes_none_until_cancelled():
    bench = Bench(LONG_RETIREMENT)
    claim = bench.run_job()
    request = drain(bench)
    assert (bench.state(), bench.state("slot1")) == ("Claimed/Retiring", "Drained/Retiring")
    bench.ends(claim), bench.collect(claim)
    assert bench.state("slot1") == "Drained/Idle" and bench.slot().evaluate("Draining") is True
    assert "a new kernel" in bench.answers[bench.offer()]
    with pytest.raises(KunturError, match="already draining"):
        drain(bench)
    with pytest.raises(KunturError, match=f"under request {request}"):
        bench.step(bench.core.on_cancel_drain, "another")
    bench.step(bench.core.on_cancel_drain, request)
    assert bench.state("slot1") == "Unclaimed/Idle" and not bench.answers[bench.offer()]


def test_a_cancelled_drain_spares_a_job_that_was_still_retiring():
    bench = Bench(LONG_RETIREMENT)
    claim = bench.run_job()
    drain(bench)
    bench.step(bench.core.on_cancel_drain, "")
    bench.advance(4000)
    assert bench.state() == "Claimed/Busy" and not bench.graces(claim)


def test_a_quick_drain_skips_retirement_drops_waiting_offers_and_can_resume():
    bench = Bench(LONG_RETIREMENT)
    claim = bench.run_job()
    waiting = bench.offer(preempts=[claim], RequestCpus=4)
    drain(bench, Haste.QUICK, resume=True)
    assert bench.graces(claim) == [600]
    bench.leaves(claim)
    assert waiting not in bench.starters
    assert bench.state("slot1") == "Unclaimed/Idle" and "Draining" not in bench.slot()


def test_a_drain_whose_check_fails_changes_nothing():
    bench = Bench()
    claim = bench.run_job()
    with pytest.raises(KunturError, match="not true for slot1_1@node"):
        drain(bench, check=parse('Activity == "Idle"'))
    assert not bench.graces(claim) and "Draining" not in bench.slot()
