import pytest
from schedd.bench import Bench

from kuntur.jobs.codes import Status, Universe
from kuntur.wire.messages.pool import Incarnation
from kuntur.wire.messages.runs import Outcome, Stop


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def failure(job):
    return job.ad.get_str("FailurePhase"), job.ad.get_str("FailureBlame")


def test_holds_are_counted_by_reason_and_a_policy_can_read_that(bench):
    job = bench.submit(JobStatus="5", HoldReasonCode="15", PeriodicRemove="NumHoldsByReason.UserRequest == 2")
    for _ in range(2):
        assert bench.act("release") == bench.act("hold") == {"done": 1}
    assert job.status == Status.REMOVED
    assert job.ad.evaluate("NumHoldsByReason").texts() == {"SubmittedOnHold": "1", "UserRequest": "2"}


def test_job_machine_attrs_keeps_the_latest_machines_newest_first(bench):
    job = bench.submit(
        JobMachineAttrs='"OpSys, Cpus"', JobMachineAttrsHistoryLength="2", MachineAttrOpSys0='"EARLIER"'
    )
    run = bench.start()
    assert [job.ad.text(f"MachineAttrOpSys{age}") for age in range(3)] == ['"LINUX"', '"EARLIER"', None]
    bench.end(run, Outcome.EVICTED)
    assert [job.ad.text(f"MachineAttrOpSys{age}") for age in range(3)] == ['"LINUX"', '"LINUX"', None]
    assert job.ad.get_int("MachineAttrCpus1") == 1


@pytest.mark.parametrize(("action", "at_once"), [("remove", True), ("hold", True), ("vacate", False)])
def test_a_job_that_wants_no_graceful_removal_is_killed_at_once(bench, action, at_once):
    bench.submit(WantGracefulRemoval="false")
    bench.start()
    bench.act(action)
    assert isinstance(stop := bench.to_startd[-1], Stop) and stop.fast == at_once


def test_a_run_that_outlasts_its_limit_is_the_jobs_failure(bench):
    job = bench.submit(AllowedExecuteDuration="10")
    bench.start()
    bench.advance(12)
    assert (job.status, *failure(job)) == (Status.HELD, "run", "job")


def test_a_match_macro_without_a_value_is_the_jobs_failure(bench):
    job = bench.submit(Arguments='"$$(Nothing)"')
    bench.offer()
    assert (job.status, *failure(job)) == (Status.HELD, "launch", "job")


def test_a_run_whose_lease_ends_is_the_networks_failure(bench):
    job = bench.submit()
    bench.start()
    bench.advance(70)
    assert (job.status, *failure(job)) == (Status.IDLE, "run", "network")


def test_a_run_whose_startd_restarts_is_the_machines_failure(bench):
    job = bench.submit()
    bench.start()
    bench.core.shadows.on_link_closed(1)
    bench.core.on_collector_message(Incarnation("one", "second"), bench.now)
    assert (job.status, *failure(job)) == (Status.IDLE, "run", "machine")


def test_a_local_job_waits_for_its_requirements_and_delays_no_other(bench):
    local = str(Universe.LOCAL.value)
    waiting = bench.submit(JobUniverse=local, Requirements="TARGET.Memory > 1 && Go", Go="false")
    other = bench.submit(JobUniverse=local, Requirements="TARGET.Memory > 1")
    assert (waiting.status, other.status) == (Status.IDLE, Status.RUNNING)
    bench.edit(Go="true")
    assert waiting.status == Status.RUNNING


def test_a_removal_spares_a_job_that_is_only_waiting_for_its_last_event_to_be_logged(bench, monkeypatch):
    job, run = bench.submit(), bench.start()
    monkeypatch.setattr(bench.core, "on_appended", lambda log, offset: None)
    bench.end(run)
    assert job.queued and bench.act("remove") == {"wrong_status": 1} and job.status == Status.COMPLETED
    bench.advance(60)
    assert bench.act("remove") == {"done": 1}
